// Cuts a copy between two arrays with any strides into copies of up to three dimensions.
#pragma once

#include <rill/rill.h>

#include <functional>
#include <vector>

namespace rill::core {

/// The fastest axis is the first here. It has no axis of size 1, and none that only continues the
/// one before it.
struct Array {
  /// Fails for one that is not valid. `role` names it in errors.
  Array(const rill_array& given, const char* role);

  /// The lowest address, and the bytes from there to the end of the highest element.
  char* begin() const;
  size_t reach() const;
  /// An array without gaps in `memory`, whose elements lie in the same order as this one's.
  Array dense_twin(rill_span memory) const;

  rill_span first;
  std::vector<rill_axis> axes;
  size_t count = 1;
};

class ArrayParts {
 public:
  /// The two have equally many elements, and at least one. A part has `most_axes`, 2 or 3.
  ArrayParts(const Array& to, const Array& from, int most_axes = 3);

  void for_each(
      const std::function<void(const rill_span& to, const rill_span& from)>& function) const;
  /// Makes the whole copy on this thread.
  void copy_on_host() const;

  rill_copy_shape shape;  // of each part
  size_t count = 1;

 private:
  /// One axis of both arrays.
  struct Axis {
    size_t size;
    ptrdiff_t to, from;
  };
  /// One array's first part, and the axes along which the parts follow each other.
  struct Side {
    rill_span part(size_t index) const;

    rill_span first_part;
    std::vector<rill_axis> axes;
  };

  std::vector<Axis> take_common_axes();
  bool try_absorb(const Axis& axis, int most_axes);

  Side to_, from_;
};

}  // namespace rill::core
