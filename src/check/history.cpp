#include "src/check/history.hpp"

#include <bit>

namespace rill::core::checker {
namespace {

/// Of those that the program has not waited for, at least this many of the newest are kept.
constexpr size_t kKeptEntries = 16384;
/// Of kernels' changes, at least this many bytes are kept, and the newest few.
constexpr size_t kKeptBytesOfChanges = 4 << 20, kKeptChanges = 4;
constexpr size_t kMostEnds = 16;
/// An access that can race with no entry looks at this many, to find those that it supersedes.
constexpr size_t kShortSearch = 32;

std::optional<Interval> conflict(const History::Entry& a, const History::Entry& b) {
  if (a.mode == b.mode && a.mode != RILL_ACCESS_WRITE) return std::nullopt;
  if (a.changes) return b.changes ? a.changes->overlap(*b.changes) : a.changes->overlap(b.region);
  return b.changes ? b.changes->overlap(a.region) : overlap(a.region, b.region);
}

/// Whether each access that would race with `earlier` in some byte would with `later` as surely.
bool is_as_strong(const History::Entry& later, const History::Entry& earlier) {
  return !later.changes && later.certainty <= earlier.certainty &&
         (later.mode == RILL_ACCESS_WRITE || later.mode == earlier.mode);
}

}  // namespace

void History::keep(Entry entry) {
  const int width = std::bit_width(entry.region.extent() >> 1);
  widths_ |= uint64_t{1} << width;
  if (entry.changes) bytes_of_changes_ += entry.changes->footprint();
  entries_.emplace(Key{width, entry.region.begin}, std::move(entry));
}

bool History::follows_all(const Entry& access, const IsOrdered& is_ordered) {
  if (entries_.empty()) ends_.clear();
  if (ends_.size() > kMostEnds) return false;
  if (!access.epoch.lane) return std::ranges::all_of(ends_, is_ordered);
  std::erase_if(ends_, is_ordered);
  ends_.push_back(access.epoch);
  return ends_.size() == 1;
}

void History::add(Entry access, const IsOrdered& is_ordered, const OnRace& on_race) {
  const Region& region = access.region;
  const bool is_kept = access.epoch.lane != nullptr;
  std::vector<Entry> remainders;
  // Whatever would race with an earlier access in these bytes now races with this one.
  const auto is_superseded = [&](const Entry& earlier) {
    const Region& old = earlier.region;
    if (!is_kept || !is_as_strong(access, earlier)) return false;
    if (old == region) return true;
    if (region.has_gaps()) return false;
    if (old.has_gaps() || earlier.changes)
      return region.begin <= old.begin && old.end() <= region.end();
    for (const Interval part : {Interval{old.begin, region.begin}, {region.end(), old.end()}})
      if (part.begin < part.end)
        remainders.emplace_back(earlier).region = {reinterpret_cast<const void*>(part.begin),
                                                   part.end - part.begin};
    return true;
  };

  size_t looks_left = follows_all(access, is_ordered) ? kShortSearch : SIZE_MAX;
  for (uint64_t widths = widths_; widths != 0; widths &= widths - 1) {
    const int width = std::countr_zero(widths);
    const uintptr_t reach = std::min<uintptr_t>(region.begin, (uintptr_t{2} << width) - 1);
    auto next = entries_.lower_bound({width, region.begin - reach});
    while (looks_left > 0 && next != entries_.end() && next->first < Key{width, region.end()}) {
      const Entry& earlier = next->second;
      bool is_spent = earlier.epoch.is_finished();
      if (!is_spent && earlier.region.end() > region.begin) {
        if (is_ordered(earlier.epoch))
          is_spent = is_superseded(earlier);
        else if (const auto bytes = conflict(earlier, access))
          on_race(earlier, *bytes);
      }
      looks_left -= !is_spent;
      next = is_spent ? entries_.erase(next) : std::next(next);
    }
  }
  for (Entry& remainder : remainders) keep(std::move(remainder));
  access.age = ++added_;
  const size_t footprint = access.changes ? access.changes->footprint() : 0;
  const size_t most_bytes = std::max(kKeptBytesOfChanges, kKeptChanges * footprint);
  if (is_kept) keep(std::move(access));
  if (entries_.size() >= prune_at_) prune();
  if (footprint > 0 && bytes_of_changes_ > 2 * most_bytes) prune_changes(most_bytes);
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

void History::prune_changes(size_t most_bytes) {
  std::vector<decltype(entries_)::iterator> holders;
  for (auto entry = entries_.begin(); entry != entries_.end(); ++entry)
    if (entry->second.changes) holders.push_back(entry);
  std::ranges::sort(holders, std::greater(), [](const auto& entry) { return entry->second.age; });
  bytes_of_changes_ = 0;
  for (const auto& entry : holders)
    if (bytes_of_changes_ < most_bytes)
      bytes_of_changes_ += entry->second.changes->footprint();
    else
      entries_.erase(entry);
}

}  // namespace rill::core::checker
