#include "src/timeline/timeline.hpp"

namespace rill::core {
namespace {

using Role = Record::Role;

void drop_all(RecordStack<Record> records) noexcept {
  while (Record* record = records.pop()) record->owner->drop(*record);
}

}  // namespace

// ---- Adding markers

[[gnu::hot]] void Timeline::insert(Record& record, Role role) {
  markers_.insert(record);
  oldest_marker_.store(markers_.oldest(), std::memory_order_release);
  record.role.store(role, std::memory_order_relaxed);
}

[[gnu::hot]] void Timeline::add_own_marker(Record& record) {
  const base::Lock lock(mutex_);
  insert(record, Role::own_marker);
  unpolled_.store(unpolled_markers() + 1, std::memory_order_relaxed);
  if (Record* newest = finished_.pop()) {
    reusable_.store(finished_.pop(), std::memory_order_relaxed);
    finished_.push(*newest);
  }
}

void Timeline::track(Record& record) {
  const base::Lock lock(mutex_);
  if (!record.is_marker() && record.sequence > completed()) insert(record, Role::lent_marker);
}

bool Timeline::keep_dropped(Record& record) noexcept {
  const base::Lock lock(mutex_);
  if (!record.is_marker()) return false;
  record.role.store(Role::dropped_marker, std::memory_order_relaxed);
  return true;
}

// ---- Dropping markers

// If a race stores an older count, the only cost is one more query.
void Timeline::note_finished(const Record& finished) {
  if (finished.operations > finished_operations_.load(std::memory_order_relaxed))
    finished_operations_.store(finished.operations, std::memory_order_release);
}

[[gnu::hot]] RecordStack<Record> Timeline::take_markers(uint64_t sequence) {
  RecordStack<Record> dropped;
  if (orderers_ > 0) return dropped;
  if (awaited_ != 0) sequence = std::min(sequence, awaited_ - 1);
  const bool keeps = sequence <= completed() && keeps_finished_;
  while (Record* marker = markers_.pop_through(sequence)) {
    note_finished(*marker);
    const Role role = marker->role.load(std::memory_order_relaxed);
    marker->role.store(Role::none, std::memory_order_release);  // its holder may now use it again
    if (role == Role::lent_marker) continue;
    if (keeps && role == Role::dropped_marker && marker->owner == &owner_)
      std::swap(marker, last_dropped_);
    if (marker) (keeps && role == Role::own_marker ? finished_ : dropped).push(*marker);
  }
  oldest_marker_.store(markers_.oldest(), std::memory_order_release);
  return dropped;
}

void Timeline::recycle_markers(uint64_t sequence) noexcept {
  if (oldest_marker() > sequence || !has_markers()) return;
  base::Lock lock(mutex_);
  const RecordStack<Record> dropped = take_markers(sequence);
  lock.unlock();
  drop_all(dropped);
}

void Timeline::drop_finished_markers(bool for_good) noexcept {
  base::Lock lock(mutex_);
  if (for_good) keeps_finished_ = false;
  RecordStack<Record> finished = finished_.take_all();
  if (last_dropped_) finished.push(*std::exchange(last_dropped_, nullptr));
  lock.unlock();
  drop_all(finished);
}

// ---- Asking the driver

[[gnu::hot]] bool Timeline::advance(const Relaxed&) {
  if (!mutex_.try_lock()) return false;  // another thread is asking
  base::Lock lock(mutex_, std::adopt_lock);
  unpolled_.store(0, std::memory_order_relaxed);
  if (markers_.empty()) return false;
  context_.check_alive();
  const uint64_t known = completed(), found = markers_.find_last_finished(context_, known);
  if (found == known && oldest_marker() > known) return false;
  complete(found);
  const RecordStack<Record> dropped = take_markers(found);
  lock.unlock();
  drop_all(dropped);
  return found > known;
}

bool Timeline::passed(uint64_t sequence) {
  if (sequence <= completed()) return true;
  context_.check_alive();
  advance();
  return sequence <= completed();
}

bool Timeline::query(Record& record) {
  if (record.sequence <= completed()) return true;
  context_.check_alive();
  int finished = 0;
  const auto ask = [&] {
    const Relaxed relaxed(context_);
    context_.call<&rill_backend::event_query>(record.queryable(), &finished);
  };
  if (may_have_proxies()) {
    const base::Lock lock(mutex_);  // another thread may be in `switch_to_proxies`
    if (record.sequence <= completed()) return true;
    ask();
  } else {
    ask();
  }
  if (!finished) return false;
  complete(record.sequence);
  note_finished(record);
  return true;
}

size_t Timeline::pending_markers() {
  const base::Lock lock(mutex_);
  return markers_.count_after(completed());
}

uint64_t Timeline::operations_at_oldest_marker() {
  const base::Lock lock(mutex_);
  return markers_.empty() ? 0 : markers_.at_or_after(markers_.oldest())->operations;
}

void Timeline::synchronize_on(const Record* finished) {
  if (!context_.ops.event_synchronize) return;
  const Relaxed relaxed(context_);
  int usable = finished && (finished->proxied || finished->sequence > proxied_through_);
  // A proxy can lag behind its record, if rill learned in another way that the record finished.
  if (usable && finished->proxied)
    context_.call<&rill_backend::event_query>(finished->proxy, &usable);
  context_.synchronize_event(usable ? finished->queryable() : nullptr, relaxed);
}

void Timeline::synchronize_in_driver(uint64_t sequence) {
  assert(sequence <= completed());
  if (sequence <= synchronized()) return;
  recycle_markers(completed());
  const base::Lock lock(mutex_);
  const Record* newest = finished_.top();
  if (!newest || (last_dropped_ && last_dropped_->sequence > newest->sequence))
    newest = last_dropped_;
  synchronize_on(newest);
  raise_to(synchronized_, sequence);
}

void Timeline::synchronize_in_driver(Record& finished) {
  if (finished.sequence <= synchronized()) return;
  const base::Lock lock(mutex_);
  synchronize_on(&finished);
  raise_to(synchronized_, finished.sequence);
}

bool Timeline::wait_in_driver(uint64_t sequence) {
  base::Lock lock(mutex_);
  if (awaited_ != 0 || sequence <= completed() || sequence > markers_.newest()) return false;
  const Record& marker = *markers_.at_or_after(sequence);
  const uint64_t proven = awaited_ = marker.sequence;
  void* const native = marker.native;
  lock.unlock();
  const int code = [&] {
    const Relaxed relaxed(context_);
    return context_.invoke<&rill_backend::event_synchronize>(native);
  }();
  if (code == 0) {
    complete(proven);
    raise_to(synchronized_, proven);
  }
  lock.lock();
  awaited_ = 0;
  const RecordStack<Record> dropped = take_markers(completed());
  lock.unlock();
  drop_all(dropped);
  context_.check(code);
  return true;
}

void Timeline::wait_in_driver(const Record& record) {
  context_.synchronize_event(record.native, Relaxed(context_));
  complete(record.sequence);
  note_finished(record);
  raise_to(synchronized_, record.sequence);
}

// ---- Making other work wait

template <class Choose>
void Timeline::order_after(Context& context, void* waiter, bool may_skip_proxy, Choose choose) {
  base::Lock lock(mutex_);
  const Record* record = choose();
  if (!record) return;
  void *const direct = record->native, *const safe = record->queryable();
  ++orderers_;
  lock.unlock();
  int code = 1;
  // The record's own event is the shorter way, and HIP refuses it harmlessly if it is unusable.
  if (direct != safe && may_skip_proxy)
    code = context.backend.handled(context.invoke<&rill_backend::wait>(waiter, direct));
  if (code != 0) code = context.invoke<&rill_backend::wait>(waiter, safe);
  lock.lock();
  --orderers_;
  lock.unlock();
  context.check(code);
}

void Timeline::order(Context& context, void* waiter, Record& record, bool may_skip_proxy) {
  if (record.sequence <= completed()) return;
  if (!may_have_proxies()) return context.call<&rill_backend::wait>(waiter, record.native);
  order_after(context, waiter, may_skip_proxy,
              [&] { return record.sequence > completed() ? &record : nullptr; });
}

void Timeline::order(Context& context, void* waiter, uint64_t sequence, bool may_skip_proxy) {
  order_after(context, waiter, may_skip_proxy, [&]() RILL_UNCHECKED {
    return sequence > completed() ? markers_.at_or_after(sequence) : nullptr;
  });
}

}  // namespace rill::core
