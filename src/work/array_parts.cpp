#include "src/work/array_parts.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "src/support/error.hpp"

namespace rill::core {
namespace {

ptrdiff_t to_last(size_t size, ptrdiff_t stride) {
  return stride * static_cast<ptrdiff_t>(size - 1);
}

void move_by(rill_span& span, ptrdiff_t bytes) {
  span.data = static_cast<char*>(span.data) + bytes;
}

}  // namespace

Array::Array(const rill_array& given, const char* role) : first(given.first) {
  if (first.bytes == 0 || (given.rank > 0 && !given.axes))
    fail(RILL_ERROR_INVALID_ARGUMENT, "the {} has elements of no size, or its axes are null", role);
  if (std::any_of(given.axes, given.axes + given.rank, [](auto axis) { return axis.size == 0; })) {
    count = 0;
    return;
  }
  size_t farthest = 0;
  for (size_t i = given.rank; i-- > 0;) {
    const auto [size, stride] = given.axes[i];
    if (size == 1) continue;
    ptrdiff_t across = 0, bytes = 0;
    if (__builtin_mul_overflow(size, stride, &across) || across == PTRDIFF_MIN ||
        (farthest += std::abs(across)) > PTRDIFF_MAX / 2 ||
        __builtin_mul_overflow(count, size, &count) ||
        __builtin_mul_overflow(count, first.bytes, &bytes))
      fail(RILL_ERROR_OUT_OF_RANGE, "the {} is larger than any memory", role);
    if (!axes.empty() && stride == axes.back().stride * static_cast<ptrdiff_t>(axes.back().size))
      axes.back().size *= size;
    else
      axes.push_back({size, stride});
  }
}

char* Array::begin() const {
  char* lowest = static_cast<char*>(first.data);
  for (const auto& [size, stride] : axes) lowest += std::min<ptrdiff_t>(to_last(size, stride), 0);
  return lowest;
}

size_t Array::reach() const {
  size_t bytes = first.bytes;
  for (const auto& [size, stride] : axes) bytes += std::abs(to_last(size, stride));
  return bytes;
}

Array Array::dense_twin(rill_span memory) const {
  Array twin = *this;
  twin.first = {memory.data, first.bytes, memory.kind, memory.context};
  std::vector<rill_axis*> in_memory;
  for (rill_axis& axis : twin.axes) in_memory.push_back(&axis);
  std::ranges::sort(in_memory, {}, [](const rill_axis* axis) { return std::abs(axis->stride); });
  auto stride = static_cast<ptrdiff_t>(first.bytes);
  for (rill_axis* axis : in_memory) {
    if (axis->stride < 0) move_by(twin.first, to_last(axis->size, stride));
    axis->stride = axis->stride < 0 ? -stride : stride;
    stride *= static_cast<ptrdiff_t>(axis->size);
  }
  return twin;
}

ArrayParts::ArrayParts(const Array& to, const Array& from, int most_axes)
    : shape{sizeof shape, to.first.bytes, 1, 1},
      to_{to.first, to.axes},
      from_{from.first, from.axes} {
  std::vector<Axis> common = take_common_axes();
  std::ranges::sort(common, {}, [](const Axis& axis) { return std::abs(axis.to); });
  for (Axis axis : common) {
    if (axis.to < 0 && axis.from < 0) {  // the order of the elements does not matter
      move_by(to_.first_part, to_last(axis.size, axis.to));
      move_by(from_.first_part, to_last(axis.size, axis.from));
      axis = {axis.size, -axis.to, -axis.from};
    }
    if (try_absorb(axis, most_axes)) continue;
    to_.axes.insert(to_.axes.begin(), {axis.size, axis.to});
    from_.axes.insert(from_.axes.begin(), {axis.size, axis.from});
  }
  for (const rill_axis& axis : to_.axes) count *= axis.size;
}

// The shapes may differ. So each side's fastest axis is split, for as long as the two share a
// factor.
std::vector<ArrayParts::Axis> ArrayParts::take_common_axes() {
  std::vector<Axis> common;
  while (!to_.axes.empty()) {
    const size_t size = std::gcd(to_.axes[0].size, from_.axes[0].size);
    if (size == 1) break;
    common.push_back({size, to_.axes[0].stride, from_.axes[0].stride});
    for (std::vector<rill_axis>* axes : {&to_.axes, &from_.axes}) {
      axes->front().stride *= static_cast<ptrdiff_t>(size);
      if ((axes->front().size /= size) == 1) axes->erase(axes->begin());
    }
  }
  return common;
}

bool ArrayParts::try_absorb(const Axis& axis, int most_axes) {
  size_t &to_bytes = to_.first_part.bytes, &from_bytes = from_.first_part.bytes;
  if (axis.to < static_cast<ptrdiff_t>(to_bytes) || axis.from < static_cast<ptrdiff_t>(from_bytes))
    return false;
  const size_t to = axis.to, from = axis.from;
  if (shape.rows == 1 && to == shape.row_bytes && from == shape.row_bytes) {
    shape.row_bytes *= axis.size;
  } else if (shape.rows == 1) {
    shape.rows = axis.size;
    shape.to_pitch = to;
    shape.from_pitch = from;
  } else if (shape.layers == 1 && to == shape.rows * shape.to_pitch &&
             from == shape.rows * shape.from_pitch) {
    shape.rows *= axis.size;
  } else if (shape.layers == 1 && most_axes == 3) {
    shape.layers = axis.size;
    shape.to_layer_pitch = to;
    shape.from_layer_pitch = from;
  } else {
    return false;
  }
  to_bytes += to * (axis.size - 1);
  from_bytes += from * (axis.size - 1);
  return true;
}

rill_span ArrayParts::Side::part(size_t index) const {
  rill_span found = first_part;
  for (const auto& [size, stride] : axes) {
    move_by(found, stride * static_cast<ptrdiff_t>(index % size));
    index /= size;
  }
  return found;
}

void ArrayParts::for_each(
    const std::function<void(const rill_span&, const rill_span&)>& function) const {
  for (size_t i = 0; i < count; ++i) function(to_.part(i), from_.part(i));
}

void ArrayParts::copy_on_host() const {
  for (size_t i = 0; i < count; ++i) {
    char* const to = static_cast<char*>(to_.part(i).data);
    const char* const from = static_cast<const char*>(from_.part(i).data);
    for (size_t layer = 0; layer < shape.layers; ++layer)
      for (size_t row = 0; row < shape.rows; ++row)
        std::memcpy(to + layer * shape.to_layer_pitch + row * shape.to_pitch,
                    from + layer * shape.from_layer_pitch + row * shape.from_pitch,
                    shape.row_bytes);
  }
}

}  // namespace rill::core
