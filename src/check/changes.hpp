// The bytes that a kernel has changed, with a bit for each.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "src/check/region.hpp"

namespace rill::core::checker {

class Changes {
 public:
  /// The bytes that one mask stands for. They start at a multiple of this.
  static constexpr size_t kGroup = 32;

  static uintptr_t group_of(uintptr_t address) { return address / kGroup; }
  static size_t groups_in(Interval bytes) {
    return group_of(bytes.end - 1) + 1 - group_of(bytes.begin);
  }

  /// `masks` are those of the groups that `bytes` touches. Null if none of those bytes has changed.
  static std::shared_ptr<const Changes> find(Interval bytes, std::span<const uint32_t> masks);

  /// From the first changed byte to the last.
  Interval bounds() const { return bounds_; }
  bool has_each_group() const { return std::ranges::count(masks_, 0) == 0; }
  size_t footprint() const { return masks_.size() * sizeof(uint32_t); }

  /// Some bytes that start and end with one that the two share.
  std::optional<Interval> overlap(const Region& region) const;
  std::optional<Interval> overlap(const Changes& other) const;

 private:
  uint32_t mask_of(uintptr_t group) const { return masks_[group - group_of(bounds_.begin)]; }

  Interval bounds_{};
  std::vector<uint32_t> masks_;
};

}  // namespace rill::core::checker
