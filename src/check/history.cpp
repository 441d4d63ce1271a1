#include "src/check/history.hpp"

#include <bit>

namespace rill::core::checker {
namespace {

/// Of those that the program has not waited for, at least this many of the newest are kept.
constexpr size_t kKeptEntries = 16384;

}  // namespace

void History::keep(Entry entry) {
  const int width = std::bit_width(entry.region.extent() >> 1);
  widths_ |= uint64_t{1} << width;
  entries_.emplace(Key{width, entry.region.begin}, std::move(entry));
}

void History::add(Entry access, const IsOrdered& is_ordered, const OnRace& on_race) {
  const Region& region = access.region;
  const bool is_kept = access.epoch.lane != nullptr;
  std::vector<Entry> remainders;
  // Whatever would race with an earlier access in these bytes now races with this one.
  const auto is_superseded = [&](const Entry& earlier) {
    const Region& old = earlier.region;
    if (!is_kept || earlier.writes > access.writes) return false;
    if (old == region) return true;
    if (region.has_gaps()) return false;
    if (old.has_gaps()) return region.begin <= old.begin && old.end() <= region.end();
    for (const Interval part : {Interval{old.begin, region.begin}, {region.end(), old.end()}})
      if (part.begin < part.end)
        remainders.emplace_back(earlier).region = {reinterpret_cast<const void*>(part.begin),
                                                   part.end - part.begin};
    return true;
  };

  for (uint64_t widths = widths_; widths != 0; widths &= widths - 1) {
    const int width = std::countr_zero(widths);
    const uintptr_t reach = std::min<uintptr_t>(region.begin, (uintptr_t{2} << width) - 1);
    auto next = entries_.lower_bound({width, region.begin - reach});
    while (next != entries_.end() && next->first < Key{width, region.end()}) {
      const Entry& earlier = next->second;
      bool is_spent = earlier.epoch.is_finished();
      if (!is_spent && earlier.region.end() > region.begin) {
        if (is_ordered(earlier.epoch))
          is_spent = is_superseded(earlier);
        else if (earlier.writes || access.writes)
          if (const auto bytes = overlap(earlier.region, region)) on_race(earlier, *bytes);
      }
      next = is_spent ? entries_.erase(next) : std::next(next);
    }
  }
  for (Entry& remainder : remainders) keep(std::move(remainder));
  access.age = ++added_;
  if (is_kept) keep(std::move(access));
  if (entries_.size() >= prune_at_) prune();
}

void History::forget(Interval bytes) {
  for (uint64_t widths = widths_; widths != 0; widths &= widths - 1) {
    const int width = std::countr_zero(widths);
    entries_.erase(entries_.lower_bound({width, bytes.begin}),
                   entries_.lower_bound({width, bytes.end}));
  }
}

void History::prune() {
  std::erase_if(entries_, [](const auto& entry) { return entry.second.epoch.is_finished(); });
  if (entries_.size() > kKeptEntries) {
    std::vector<uint64_t> ages;
    ages.reserve(entries_.size());
    for (const auto& [key, entry] : entries_) ages.push_back(entry.age);
    const auto middle = ages.end() - kKeptEntries;
    std::ranges::nth_element(ages, middle);
    std::erase_if(entries_, [&](const auto& entry) { return entry.second.age < *middle; });
  }
  prune_at_ = 2 * entries_.size() + 64;
}

}  // namespace rill::core::checker
