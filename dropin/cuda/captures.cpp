// The program's captures. While one is open nothing is held, and no context's work is recorded.
#include <thread>

#include "base/dropin_record.hpp"
#include "dropin/cuda/handlers.hpp"
#include "dropin/cuda/ordering.hpp"

namespace rill::dropin::cuda {
namespace {

/// Each of these is a pause. A capture that began where the drop-in could not see it is not
/// counted.
std::atomic<int> open_captures{0};
/// The calls that may have begun a capture that `open_captures` does not count.
std::atomic<uint64_t> uncounted_begins{0};
/// The threads that record a context, and so count on there being no capture.
std::atomic<int> recording_threads{0};

void before_possible_begin() {
  ++uncounted_begins;
  while (recording_threads > 0) std::this_thread::yield();
}

// A begin leaves the first count only after it has entered the second.
bool may_have_capture() { return uncounted_begins > 0 || open_captures > 0 || !is_batching(); }

}  // namespace

int handlers::begin_capture(const Call& call) {
  batch::Pause::begin();
  const OrderedWith ordered{context_of(call, call.stream()), call.stream()};
  send_everywhere(call, ordered);
  before_possible_begin();
  const Submitting submitting(ordered.home);
  const int error = call.forward();
  if (error)
    batch::Pause::end();
  else
    ++open_captures;
  --uncounted_begins;
  return error;
}

// Some errors end the capture and others do not, so the stream is asked.
int handlers::end_capture(const Call& call) {
  int before = 0, after = 0;
  driver.cuStreamIsCapturing(call.stream(), &before);
  const int error = call.forward();
  driver.cuStreamIsCapturing(call.stream(), &after);
  if (before == 0 || after != 0) return error;
  int open = open_captures;
  while (open > 0 && !open_captures.compare_exchange_weak(open, open - 1)) continue;
  if (open > 0) batch::Pause::end();
  return error;
}

// A later driver's call may begin a capture, so it stays among the uncounted begins for good.
int handlers::unclassified(const Call& call) {
  before_possible_begin();
  return invalidating(call);
}

extern "C" [[gnu::visibility("default")]] base::DropinRecord rill_cuda_dropin_record_context_1;

// Sending can block on a full queue, and the record cannot. So a begin waits only for the record.
extern "C" int rill_cuda_dropin_record_context_1(Handle context, Handle event) {
  static constexpr EntryPoint kEntry{{}, "cuCtxRecordEvent"};
  if (!driver.cuCtxRecordEvent || may_have_capture()) return kCaptureUnsupported;
  send_everywhere(Call{kEntry}, kEveryList);
  const Submitting submitting(nullptr);
  ++recording_threads;
  const int error =
      may_have_capture() ? kCaptureUnsupported : driver.cuCtxRecordEvent(context, event);
  --recording_threads;
  return error;
}

}  // namespace rill::dropin::cuda
