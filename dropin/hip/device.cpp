#include "dropin/hip/device.hpp"

#include <algorithm>
#include <array>

#include "dropin/hip/own_calls.hpp"
#include "dropin/hip/process.hpp"

namespace rill::dropin {
namespace {

std::atomic<uint64_t> devices_created{0};

int ask(void* stream) {
  const SpareCaptures spare;
  return own_call(hip.query_stream, stream);
}

bool has_finished(void* stream) { return ask(stream) == kSuccess; }

}  // namespace

int Device::Driver::record(void* event, void* stream) {
  return own_call(hip.record_event, event, stream);
}

// A record shows the runtime when the wait is over.
int Device::Driver::wait(void* stream, void* event) const {
  const int error = own_call(hip.wait_event, stream, event, 0);
  return error || stream != to_null || !version.takes_last_wait_for_busy()
             ? error
             : record(arrival_event, stream);
}

// A marker on a finished stream would make it look busy again, and the runtime pauses the host when
// another stream then waits for that marker. Only a cache write-back may still be owed.
bool Device::Driver::idle(void* stream) const {
  const bool fence_owed = process.unfenced_markers.load();
  if ((fence_owed && stream == join_stream) || !has_finished(stream)) return false;
  if (fence_owed) unfenced->add();
  return true;
}

std::unique_ptr<Device> Device::create(int ordinal) {
  Handles handles{};
  // A stream with a mask has a hardware queue of its own, beside those that the program's share.
  // It is a blocking one. Where those are slow, the join stream shares the least used priority's.
  std::array<uint32_t, 32> all_units;
  all_units.fill(UINT32_MAX);
  const auto create_apart = [&](void** stream) {
    return own_call(hip.create_masked_stream, stream, all_units.size(), all_units.data());
  };
  bool failed = version.blocking_streams_scan() ? own_call(hip.create_stream, &handles.join_stream,
                                                           kStreamNonBlocking, kLowPriority)
                                                : create_apart(&handles.join_stream);
  for (void** stream : {&handles.to_null, &handles.from_null})
    failed = failed || create_apart(stream);
  for (void** event :
       {&handles.epoch_event, &handles.member_event, &handles.join_event, &handles.null_event,
        &handles.fence_event, &handles.arrival_event, &handles.unrecorded_event})
    failed = failed || own_call(hip.create_event, event, kEventDisableTiming);
  if (!failed) return std::unique_ptr<Device>(new Device(ordinal, handles));
  destroy(handles);
  return nullptr;
}

Device::Device(int ordinal, const Handles& handles)
    : ordinal_(ordinal),
      serial_(++devices_created),
      handles_(handles),
      order_(Driver{handles.join_stream, handles.to_null, handles.arrival_event, &unfenced_},
             handles) {
  parked_.stream = handles.to_null;
}

Device::~Device() { destroy(handles_); }

// Events first: each keeps a pointer to the stream that it was last recorded on.
void Device::destroy(const Handles& handles) {
  for (void* event :
       {handles.epoch_event, handles.member_event, handles.join_event, handles.null_event,
        handles.fence_event, handles.arrival_event, handles.unrecorded_event})
    if (event) own_call(hip.destroy_event, event);
  for (void* stream : {handles.join_stream, handles.to_null, handles.from_null})
    if (stream) own_call(hip.destroy_stream, stream);
}

Member& Device::add(Stream stream) {
  const base::Lock lock(membership_);
  if (unused_.empty()) unused_.push_back(&members_.emplace_back());
  Member& member = *unused_.back();
  unused_.pop_back();
  member.stream = stream;
  member.awaited = 1;
  order_.resume(member);
  return member;
}

// Nothing has to wait for the stream: destroying it blocks until it has finished.
void Device::remove(Member& member) {
  order_.suspend(member);
  const base::Lock lock(membership_);
  member.stream = nullptr;
  unused_.push_back(&member);
}

// The join stream must not take this work yet, or other members would come to wait for it with no
// null operation in between.
int Device::suspend(Member& member) {
  if (member.listed || this_thread.stepped_down) {
    if (const int error = hand_to_null(member.stream)) return error;
    order_.after_work(parked_);
  }
  order_.suspend(member);
  return 0;
}

// Some calls run at once instead of being captured, so the member counts as used.
void Device::resume(Member& member) {
  order_.resume(member);
  order_.after_work(member);
}

int Device::enter_member(Member& member) {
  if (this_thread.stepped_down) null_work_.add();  // someone may have used the null stream
  if (const int error = follow_null()) return error;
  return order_.before_work(member);
}

void Device::leave_member(Member& member, Stream stream) {
  order_.after_work(member);
  if (this_thread.stepped_down && outside_capture(stream)) hand_to_null(stream);
}

// Used only where the query of a blocking stream covers the null stream.
bool Device::null_holds_up(const Member& member) {
  const bool unfollowed = this_thread.stepped_down || null_work_.pending();
  if (unfollowed && !null_has_finished()) return true;
  return order_.is_behind(member) && !has_finished(handles_.join_stream);
}

Member& Device::per_thread_member() const {
  static constinit thread_local Member member;
  static constinit thread_local uint64_t owner = 0;
  if (owner != serial_) {
    owner = serial_;
    member.stream = per_thread_stream();
    member.suspended = true;
    member.current = 0;
    member.awaited = 1;
  }
  return member;
}

int Device::enter_join_stream(Purpose purpose) {
  if (const int error = follow_null(); error || purpose == Purpose::kWait) return error;
  if (const int error = per_thread_work_.clear([&] { return order_.follow(nullptr); }))
    return error;
  return gather(purpose);
}

void Device::leave_join_stream() {
  join_work_.add();
  order_.publish();
}

void Device::release_finished_graphs() const {
  if (version.waits_release_graphs()) own_call(hip.synchronize_event, handles_.unrecorded_event);
}

// A program may repeat a query with no pause. If each one queued a marker, none would find the
// stream ready.
int Device::enter_null(Purpose purpose) {
  if (this_thread.stepped_down) {
    if (purpose == Purpose::kQuery && any_member_is_busy()) return kErrorNotReady;
    list_every_member();
  }
  if (const int error = purpose == Purpose::kWait ? 0 : gather(purpose)) return error;
  if (purpose == Purpose::kQuery && has_finished(handles_.join_stream)) {
    // A stream that ends in a wait counts as busy until it is asked about. Older runtimes would
    // answer with a marker behind the null stream, for which the null stream's query then waits.
    if (!version.query_covers_null())
      for (void* stream : {handles_.to_null, handles_.from_null}) has_finished(stream);
    return 0;
  }
  if (const int error = join_work_.clear([&] { return order_.lead(handles_.to_null); }))
    return error;
  return order_.join(handles_.to_null);
}

// The join stream follows only when somebody needs it to, so a run of null operations costs nothing
// extra.
void Device::leave_null() {
  null_work_.add();
  if (this_thread.stepped_down) hold_every_member();
}

void Device::finished(Progress progress) {
  null_work_.clear_to(progress.null_work);
  per_thread_work_.clear_to(progress.per_thread_work);
}

void Device::drain() {
  const OnDevice on_device(ordinal_);
  list_every_member();
  gather(Purpose::kWork);
  order_.lead(nullptr);
  null_work_.add();
  hold_every_member();
}

// Querying the null stream itself would make it wait for every real blocking stream.
bool Device::null_has_finished() const {
  // Even a wait for nothing, or a copy of nothing, puts a blocking stream behind the null stream.
  void* stream = handles_.from_null;
  const int error = version.query_covers_null() ? kSuccess
                    : version.from(6, 4)
                        ? own_call(hip.copy_async, nullptr, nullptr, 0, kCopyDeviceToDevice, stream)
                        : own_call(hip.wait_event, stream, handles_.unrecorded_event, 0);
  return !error && has_finished(stream);
}

int Device::follow_null() {
  return null_work_.clear([&] {
    if (null_has_finished()) return kSuccess;
    const int error = order_.follow(handles_.from_null);
    if (!error) order_.publish();
    return error;
  });
}

int Device::gather(Purpose purpose) {
  if (const int error = order_.gather(); error || purpose == Purpose::kQuery) return error;
  // A marker writes the device's cache back, which the runtime also does at this point.
  return unfenced_.clear([&] {
    const int error = Driver::record(handles_.fence_event, handles_.join_stream);
    join_work_.add();
    return error;
  });
}

// An event of its own saves a lock across two calls that can block.
int Device::hand_to_null(void* stream) const {
  const OnDevice on_device(ordinal_);
  void* event = nullptr;
  if (const int error = own_call(hip.create_event, &event, kEventDisableTiming)) return error;
  int error = Driver::record(event, stream);
  if (!error) error = own_call(hip.wait_event, handles_.to_null, event, 0);
  own_call(hip.destroy_event, event);
  return error;
}

// Code that bypasses the drop-in may have used, captured or destroyed any member.
bool Device::still_exists(const Member& member) const {
  return member.stream && hip.device_of_stream(member.stream) == ordinal_;
}

bool Device::can_be_asked(const Member& member) {
  return still_exists(member) && !order_.is_suspended(member) && outside_capture(member.stream);
}

bool Device::any_member_is_busy() {
  const base::Lock lock(membership_);
  return std::ranges::any_of(members_, [&](const Member& member) {
    return can_be_asked(member) && ask(member.stream) == kErrorNotReady;
  });
}

void Device::list_every_member() {
  const base::Lock lock(membership_);
  for (Member& member : members_) {
    if (can_be_asked(member))
      order_.after_work(member);
    else
      order_.forget(member);
  }
}

void Device::hold_every_member() {
  follow_null();
  const base::Lock lock(membership_);
  for (Member& member : members_)
    if (still_exists(member)) order_.before_work(member);
}

}  // namespace rill::dropin
