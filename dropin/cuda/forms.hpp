// CUDA's commands as the engine holds them: a form, and the bytes that may differ in each use.
#pragma once

#include <array>

#include "batch/command.hpp"
#include "dropin/cuda/driver.hpp"

namespace rill::dropin::cuda {

using Dimensions = std::array<unsigned, 3>;

/// All of a launch that the driver checks, but for the grid and the stream.
struct LaunchShape {
  static constexpr unsigned kUnset = ~0U;

  Handle handle = nullptr;  ///< a function or a kernel, as the program named it
  Dimensions block{};
  unsigned shared_bytes = 0;
  Dimensions cluster{};  ///< zeros if the launch has no such attribute
  unsigned cluster_policy = kUnset;
  unsigned packed_bytes = kUnset;  ///< if the arguments come in one buffer, through `extra`
  bool is_programmatic = false;
  /// Whether a command works on a thread with no current context depends on the driver.
  bool has_current_context = true;

  bool operator==(const LaunchShape&) const = default;
  uint64_t hash() const {
    using batch::mix;
    const auto pack = [](const Dimensions& d, unsigned more) {
      return d[0] | uint64_t{d[1]} << 12 | uint64_t{d[2]} << 24 | uint64_t{more} << 32;
    };
    return mix(mix(mix(is_programmatic, handle), pack(block, shared_bytes)),
               pack(cluster, packed_bytes));
  }
};

struct LaunchForm : batch::Form {
  static constexpr size_t kMostParameters = 512;
  static constexpr size_t kMostArgumentBytes = 4096;

  struct Parameter {
    uint16_t offset, bytes;
  };

  explicit LaunchForm(const LaunchShape& shape) : Form(batch::Kind::kLaunch), shape(shape) {}

  const LaunchShape shape;
  bool can_be_held = false;
  Handle function = nullptr;          ///< in this context. A graph's node does not take a kernel.
  Dimensions grid_unit{1, 1, 1};      ///< the cluster, from the attribute or from the kernel's code
  std::vector<Parameter> parameters;  ///< empty if the arguments are packed
  size_t argument_bytes = 0;
};

/// A held launch has only as many bytes as its arguments reach.
struct LaunchBytes {
  Dimensions grid;
  unsigned padding;
  std::byte arguments[LaunchForm::kMostArgumentBytes];
};
static_assert(sizeof(LaunchBytes) <= batch::List::kMostCommandBytes);

/// All of a fill or a copy that the driver may have built into a node.
struct MemoryShape {
  batch::Kind kind;
  unsigned element_bytes;
  size_t count;
  Address to_allocation = 0, from_allocation = 0;
  unsigned alignments = 0;  ///< the low byte of each address
  bool has_current_context = true;

  bool operator==(const MemoryShape&) const = default;
  uint64_t hash() const {
    using batch::mix;
    return mix(mix(mix(mix(element_bytes, count), to_allocation), from_allocation), alignments);
  }
};

struct MemoryForm : batch::Form {
  explicit MemoryForm(const MemoryShape& shape) : Form(shape.kind), shape(shape) {}

  const MemoryShape shape;
};

struct MemoryBytes {
  Address to;
  Address source;  ///< the value of a fill, or the address that a copy reads
};

struct RecordForm : batch::Form {
  explicit RecordForm(Handle event) : Form(batch::Kind::kRecord), event(event) {}

  const Handle event;
};

inline bool has_any_record(const batch::List& list) {
  return list.has([](const batch::Form& form) { return form.kind == batch::Kind::kRecord; });
}

inline bool has_record(const batch::List& list, Handle event) {
  return list.has([&](const batch::Form& form) {
    return form.kind == batch::Kind::kRecord && static_cast<const RecordForm&>(form).event == event;
  });
}

}  // namespace rill::dropin::cuda
