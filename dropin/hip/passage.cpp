#include "dropin/hip/passage.hpp"

#include "dropin/hip/captures.hpp"
#include "dropin/hip/own_calls.hpp"
#include "dropin/hip/process.hpp"
#include "dropin/hip/registry.hpp"

namespace rill::dropin {
namespace {

bool only_observes(Kind kind) { return kind == Kind::kQuery || kind == Kind::kSynchronize; }

}  // namespace

Passage::Passage(Stream stream, Kind kind) : stream_(stream) {
  if (is_null(stream))
    enter_null_stream(kind);
  else if (stream == per_thread_stream())
    enter_per_thread(kind);
  else
    enter_created(kind);
}

Passage::Passage(NullStreamOf device, Purpose purpose) : ordinal_(device.ordinal) {
  if (ordinal_ >= 0) enter_real_null(purpose);
}

Passage::~Passage() {
  switch (route_) {
    case Route::kDirect: break;
    case Route::kMember: device_->leave_member(*member_, stream_); break;
    case Route::kJoinStream:
      if (!finished_) device_->leave_join_stream();
      break;
    // Another thread may have created the Device meanwhile, too early to see this work.
    case Route::kPerThread:
      if (Device* device = find_device(ordinal_)) device->leave_per_thread();
      break;
    case Route::kNull:
      if (Device* device = find_device(ordinal_); device && !finished_ && !is_null_query_)
        device->leave_null();
      break;
  }
}

int Passage::ordinal() const { return ordinal_ >= 0 ? ordinal_ : current_device(); }

void Passage::found_finished(Kind kind) {
  finished_ = true;
  if (route_ == Route::kNull && device_) device_->finished(progress_);
  if (route_ == Route::kJoinStream && kind == Kind::kSynchronize)
    device_->release_finished_graphs();
}

// During a capture the runtime has rules of its own for the null stream, so it gets the real one.
void Passage::enter_null_stream(Kind kind) {
  ordinal_ = current_device();
  const Purpose purpose = kind == Kind::kQuery  ? Purpose::kQuery
                          : kind == Kind::kWait ? Purpose::kWait
                                                : Purpose::kWork;
  if (process.mode == Mode::kAll && kind != Kind::kWorkInPlace && !any_capture())
    device_ = ensure_device(ordinal_);
  if (!device_ || (only_observes(kind) && !device_->join_stream_is_up_to_date())) {
    enter_real_null(purpose);
    return;
  }
  route_ = Route::kJoinStream;
  error_ = device_->enter_join_stream(purpose);
  count(process.redirected_calls);
}

void Passage::enter_real_null(Purpose purpose) {
  route_ = Route::kNull;
  is_null_query_ = purpose == Purpose::kQuery;
  device_ = find_device(ordinal_);
  if (!device_) return;
  progress_ = device_->progress();
  error_ = device_->enter_null(purpose);
}

void Passage::enter_per_thread(Kind kind) {
  if (!process.per_thread_used.load(std::memory_order_relaxed)) process.per_thread_used = true;
  if (process.mode != Mode::kAll) return;  // all null work is where the runtime expects it
  ordinal_ = current_device();
  device_ = find_device(ordinal_);
  if (device_)
    enter_member(device_->per_thread_member(), kind, Route::kPerThread);
  else if (!only_observes(kind))
    route_ = Route::kPerThread;
}

void Passage::enter_created(Kind kind) {
  const KnownStream* known = find_stream(stream_);
  if (!known) {
    ordinal_ = hip.device_of_stream(stream_);
    if (ordinal_ >= 0) step_down("other code created a stream without it");
    return;
  }
  ordinal_ = known->ordinal;
  device_ = known->device;
  if (device_) enter_member(*known->member, kind, Route::kMember);
}

void Passage::enter_member(Member& member, Kind kind, Route route) {
  if (only_observes(kind) && !(version.query_covers_null() && device_->null_holds_up(member)))
    return;
  route_ = route;
  member_ = &member;
  if (kind != Kind::kWait) error_ = device_->enter_member(member);
}

}  // namespace rill::dropin
