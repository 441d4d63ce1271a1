#include "src/check/clock.hpp"

#include <algorithm>
#include <span>
#include <utility>

namespace rill::core::checker {
namespace {

constexpr auto kEpochOf = [](const auto& entry) -> const Epoch& { return entry.second; };

/// A program that never waits could leave any number of lanes behind. Beyond this many in one
/// clock, they count as finished, which can hide a race but never makes one up.
constexpr size_t kMostAbandonedLanes = 4096;

constexpr size_t kFewEpochs = 16, kManyEpochs = 1 << 16;

/// ThreadSanitizer does not take what one thread has learned to count for all.
bool may_be_left_out(const Epoch& epoch) { return epoch.is_finished() && !epoch.step; }

}  // namespace

const Epoch* Clock::find_in_base(const Lane* lane) const {
  if (!base_) return nullptr;
  const auto found = std::ranges::lower_bound(base_->epochs, lane, {},
                                              [](const Epoch& each) { return each.lane.get(); });
  return found != base_->epochs.end() && found->lane.get() == lane ? &*found : nullptr;
}

bool Clock::covers(const Epoch& epoch) const {
  if (epoch.is_finished()) return true;
  const auto recent = recent_.find(epoch.lane.get());
  const Epoch* own = recent != recent_.end() ? &recent->second : find_in_base(epoch.lane.get());
  return own && own->tick >= epoch.tick;
}

bool Clock::is_finished() const {
  if (base_ && !base_->is_finished)
    base_->is_finished = std::ranges::all_of(base_->epochs, &Epoch::is_finished);
  return (!base_ || base_->is_finished) &&
         std::ranges::all_of(recent_, &Epoch::is_finished, kEpochOf);
}

std::vector<Epoch> Clock::epochs() const {
  std::vector<Epoch> recent(recent_.size()), all;
  std::ranges::transform(recent_, recent.begin(), kEpochOf);
  std::ranges::set_union(recent, base_ ? std::span(base_->epochs) : std::span<const Epoch>(),
                         std::back_inserter(all), {}, &Epoch::lane, &Epoch::lane);
  return all;
}

void Clock::rebase() const {
  const bool is_newest = base_ && base_->generation == *base_->family;
  Base base{epochs(), is_newest ? base_->family : std::make_shared<uint64_t>()};
  base.generation = ++*base.family;
  std::erase_if(base.epochs, may_be_left_out);
  const auto is_abandoned = [](const Epoch& epoch) { return !epoch.lane->has_owner; };
  if (static_cast<size_t>(std::ranges::count_if(base.epochs, is_abandoned)) > kMostAbandonedLanes) {
    for (const Epoch& epoch : base.epochs)
      if (is_abandoned(epoch)) epoch.lane->finished = std::max(epoch.lane->finished, epoch.tick);
    std::erase_if(base.epochs, is_abandoned);
  }
  recent_.clear();
  epochs_copied_ = 0;
  base_ = std::make_shared<Base>(std::move(base));
}

void Clock::add(const Epoch& epoch) {
  auto own = recent_.find(epoch.lane.get());
  if (own == recent_.end()) {
    const Epoch* old = find_in_base(epoch.lane.get());
    if (old && old->tick >= epoch.tick) return;
    own = recent_.emplace(epoch.lane.get(), old ? *old : epoch).first;
  }
  if (epoch.tick < own->second.tick) return;
  own->second.tick = epoch.tick;
  if (epoch.step) own->second.step = epoch.step;
}

void Clock::join(const Clock& other) {
  if (&other == this) return;
  // Making a base pays once the copies have cost as much.
  if (other.recent_.size() > kFewEpochs && (other.epochs_copied_ += other.recent_.size()) >
                                               (other.base_ ? other.base_->epochs.size() : 0))
    other.rebase();
  const auto take = [this](const Epoch& epoch) {
    if (!may_be_left_out(epoch)) add(epoch);
  };
  if (const std::shared_ptr<const Base>& theirs = other.base_) {
    const bool are_related = base_ && base_->family == theirs->family;
    if (are_related ? base_->generation < theirs->generation
                    : !base_ || base_->epochs.size() <= theirs->epochs.size()) {
      const std::shared_ptr<const Base> old = std::exchange(base_, theirs);
      const auto recent = std::exchange(recent_, {});
      if (old && !are_related) std::ranges::for_each(old->epochs, take);
      std::ranges::for_each(recent, take, kEpochOf);
    } else if (!are_related) {
      std::ranges::for_each(theirs->epochs, take);
    }
  }
  std::ranges::for_each(other.recent_, take, kEpochOf);
  if (recent_.size() <= 2 * kFewEpochs)
    std::erase_if(recent_, [](const auto& entry) { return may_be_left_out(entry.second); });
  else if (recent_.size() > std::min(kManyEpochs, 1024 + (base_ ? base_->epochs.size() : 0)))
    rebase();
}

void Clock::mark(uint64_t Lane::*which) const {
  const auto raise = [which](const Epoch& epoch) {
    (*epoch.lane).*which = std::max((*epoch.lane).*which, epoch.tick);
  };
  std::ranges::for_each(recent_, raise, kEpochOf);
  if (!base_ || base_->is_finished) return;
  std::ranges::for_each(base_->epochs, raise);
  base_->is_finished = which == &Lane::finished;
}

std::shared_ptr<Lane> Clock::take_lane() const {
  for (const auto& [lane, epoch] : recent_)
    if (!epoch.lane->has_owner && epoch.tick == epoch.lane->end) {
      epoch.lane->has_owner = true;
      return epoch.lane;
    }
  return std::make_shared<Lane>();
}

Epoch Cursor::advance() {
  if (!lane_) lane_ = clock.take_lane();
  Epoch epoch{lane_, ++lane_->end};
  clock.add(epoch);
  return epoch;
}

void Cursor::close() {
  if (lane_) lane_->has_owner = false;
  lane_.reset();
}

}  // namespace rill::core::checker
