#include "src/check/changes.hpp"

#include <bit>

namespace rill::core::checker {
namespace {

constexpr size_t kGroup = Changes::kGroup;

/// The bits of a group's mask that lie within `bytes`, which it touches.
uint32_t bits_within(uintptr_t group, Interval bytes) {
  const uintptr_t start = group * kGroup;
  const uint32_t from_begin = ~0U << (std::max(bytes.begin, start) - start);
  return from_begin & ~0U >> (start + kGroup - std::min(bytes.end, start + kGroup));
}

/// From the first to the last bit within `bytes` that `mask_of(group)` has set.
template <class MaskOf>
std::optional<Interval> set_bits(Interval bytes, MaskOf mask_of) {
  if (bytes.begin >= bytes.end) return std::nullopt;
  const auto bits = [&](uintptr_t group) { return mask_of(group) & bits_within(group, bytes); };
  uintptr_t first = Changes::group_of(bytes.begin), last = Changes::group_of(bytes.end - 1);
  while (first <= last && bits(first) == 0) ++first;
  if (first > last) return std::nullopt;
  while (bits(last) == 0) --last;
  return Interval{first * kGroup + std::countr_zero(bits(first)),
                  last * kGroup + std::bit_width(bits(last))};
}

Interval intersection(Interval a, Interval b) {
  return {std::max(a.begin, b.begin), std::min(a.end, b.end)};
}

}  // namespace

std::shared_ptr<const Changes> Changes::find(Interval bytes, std::span<const uint32_t> masks) {
  const uintptr_t first = group_of(bytes.begin);
  const auto bounds = set_bits(bytes, [&](uintptr_t group) { return masks[group - first]; });
  if (!bounds) return nullptr;
  const auto changes = std::make_shared<Changes>();
  changes->bounds_ = *bounds;
  masks = masks.subspan(group_of(bounds->begin) - first, groups_in(*bounds));
  changes->masks_.assign(masks.begin(), masks.end());
  return changes;
}

std::optional<Interval> Changes::overlap(const Region& region) const {
  for (auto row = region.row_from(bounds_.begin); row && row->begin < bounds_.end;
       row = region.row_from(row->end))
    if (const auto found = set_bits(intersection(*row, bounds_),
                                    [this](uintptr_t group) { return mask_of(group); }))
      return found;
  return std::nullopt;
}

std::optional<Interval> Changes::overlap(const Changes& other) const {
  return set_bits(intersection(bounds_, other.bounds_),
                  [&](uintptr_t group) { return mask_of(group) & other.mask_of(group); });
}

}  // namespace rill::core::checker
