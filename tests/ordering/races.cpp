#include "ordering/races.hpp"

#include <algorithm>

namespace test::ordering {

void Clock::tick(size_t lane) {
  if (lane >= lanes()) ticks_.resize(lane + 1);
  ++ticks_[lane];
}

void Clock::join(const Clock& other) {
  if (other.lanes() > lanes()) ticks_.resize(other.lanes());
  for (size_t lane = 0; lane < other.lanes(); ++lane)
    ticks_[lane] = std::max(ticks_[lane], other.ticks_[lane]);
}

bool Clock::covers(const Clock& other) const {
  for (size_t lane = 0; lane < other.lanes(); ++lane)
    if ((*this)[lane] < other[lane]) return false;
  return true;
}

std::optional<std::string> Races::add(const Access& access, Clock& clock, Origin origin) {
  size_t lane = 0;
  while (clock[lane] != ends_[lane]) ++lane;
  clock.tick(lane);
  ends_.tick(lane);

  const auto begin = reinterpret_cast<uintptr_t>(access.begin);
  const Record now{begin, begin + access.bytes, access.writes, lane, clock[lane], origin};
  const auto describe = [](const Record& record) {
    return std::string(record.writes ? "a write" : "a read") + " in step " +
           std::to_string(record.origin.step) + " (" + record.origin.name + ")";
  };
  std::optional<std::string> race;
  std::erase_if(earlier_, [&](const Record& then) {
    if (then.end <= now.begin || now.end <= then.begin) return false;
    const bool ordered = then.tick <= clock[then.lane];
    if (!ordered && (then.writes || now.writes))
      race = "race: nothing orders " + describe(then) + " and " + describe(now) + " on " +
             std::to_string(std::min(then.end, now.end) - std::max(then.begin, now.begin)) +
             " bytes";
    // Whatever would race with the old one now races with the new one.
    return ordered && now.begin <= then.begin && then.end <= now.end && now.writes >= then.writes;
  });
  earlier_.push_back(now);
  return race;
}

}  // namespace test::ordering
