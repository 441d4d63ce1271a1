#include "src/loop/loop.hpp"

#include <dlfcn.h>

#include <cstdio>
#include <numeric>

#include "base/settings.hpp"
#include "base/thread_sanitizer.hpp"
#include "src/capture/capture.hpp"
#include "src/device/backend.hpp"
#include "src/stream/event_queries.hpp"
#include "src/stream/ordering.hpp"
#include "src/timeline/retirement.hpp"

namespace rill::core {
namespace {

constexpr uint64_t kStepsBetweenMarkers = 512;

constexpr const char* kWantsDropin =
    "the CUDA drop-in is not batching. Start the program with rill-run, or add "
    "target_link_libraries(<program> PRIVATE rill::cuda_dropin)";

const batch::DropinScopes* dropin() {
  static const auto* const scopes = [] {
    const void* found = dlsym(RTLD_DEFAULT, batch::DropinScopes::kSymbol);
    if (!found) dlerror();
    return static_cast<const batch::DropinScopes*>(found);
  }();
  return scopes;
}

bool is_cuda(const Context& context) { return context.backend.name == "cuda"; }

// HIP before 6.4 has graphs, but loses memory with each.
bool can_batch(const Context& context) {
  return context.ops.graph_append_launch &&
         (context.can(RILL_CAPABILITY_FAST_GRAPHS) || context.can(RILL_CAPABILITY_HOST_KERNELS));
}

/// The commonest reason why a command did not go as a graph.
const char* explain_rest(const batch::ScopeCounts& counts) {
  constexpr const char* kReasons[batch::kRoutes] = {
      "were new to the loop, or the device was too busy to make a graph",
      "came while their steps were new or being timed", "were no faster as graphs",
      "were on a stream, or had attributes, that cannot be batched"};
  auto rest = std::to_array(counts.by_route);
  rest[static_cast<size_t>(batch::Route::kBatched)] -= counts.in_graphs;
  return kReasons[std::ranges::max_element(rest) - rest.begin()];
}

rill_loop_mode mode_of_environment() {
  return base::word_setting("RILL_LOOP", RILL_LOOP_AUTO,
                            {{"auto", RILL_LOOP_AUTO},
                             {"automatic", RILL_LOOP_AUTO},
                             {"eager", RILL_LOOP_EAGER},
                             {"graph", RILL_LOOP_GRAPH}});
}

template <class Function>
struct AtExit {
  ~AtExit() { function(); }
  Function function;
};
template <class Function>
AtExit(Function) -> AtExit<Function>;

}  // namespace

void Loop::Body::operator()() const {
  assert_no_lock();
  const base::tsan::Shown shown;
  if (const int code = function(user))
    fail(RILL_ERROR_CALLBACK, "the loop's body returned {}", code);
}

Loop::Loop(Stream& stream, rill_loop_mode asked, bool is_checked) : stream_(stream) {
  Context& context = stream.context;
  context.check_alive();
  if (static_cast<unsigned>(asked) > RILL_LOOP_GRAPH)
    fail(RILL_ERROR_INVALID_ARGUMENT, "{} is not a loop's mode", static_cast<int>(asked));
  const rill_loop_mode mode = asked != RILL_LOOP_AUTO ? asked : mode_of_environment();
  if (mode == RILL_LOOP_EAGER)
    eager_because_ = asked == mode ? "its options say so" : "RILL_LOOP says so";

  if (is_checked) {
    eager_because_ = "RILL_CHECK or ThreadSanitizer has to see each launch";
  } else if (is_cuda(context) && dropin() && dropin()->is_batching()) {
    dropin_scope_ = dropin()->create(mode == RILL_LOOP_EAGER);
    if (!dropin_scope_) throw std::bad_alloc();
  } else if (mode == RILL_LOOP_AUTO) {
    // Without the drop-in, rill could not see a raw wait for the whole device.
    eager_because_ = is_cuda(context) ? kWantsDropin : "graphs are no faster on this backend";
  } else if (mode == RILL_LOOP_GRAPH && !can_batch(context)) {
    eager_because_ = "this backend's graphs do not serve loops";
  } else if (mode == RILL_LOOP_GRAPH) {
    own_scope_.emplace(stream);
  }

  // A drop-in that is loaded was switched off on purpose, or has said why it steps aside.
  static std::atomic<bool> has_said{false};
  if (eager_because_ == kWantsDropin && !dropin() && !has_said.exchange(true))
    std::fprintf(stderr, "rill: a Loop runs eagerly, because %s\n", kWantsDropin);
}

Loop::~Loop() {
  if (dropin_scope_) dropin()->destroy(dropin_scope_);
}

void Loop::run(uint64_t key, Body body) {
  Stream& stream = *stream_;
  if (stream.has(Stream::kClosed))
    stream.context.fail(RILL_ERROR_INVALID_STATE, "the loop's stream '{}' is gone", stream.name);
  const std::thread::id runner = runner_.load(std::memory_order_relaxed),
                        self = std::this_thread::get_id();
  if (runner == self) return body();
  if (runner != std::thread::id())
    fail(RILL_ERROR_INVALID_STATE, "another thread is in a step of this loop");
  runner_.store(self, std::memory_order_relaxed);
  const AtExit done{[this] { runner_.store({}, std::memory_order_relaxed); }};

  if (++steps_ % kStepsBetweenMarkers == 0 && stream.context.runs_on_host &&
      !stream.has(Stream::kMayCapture))
    limit_lead();
  if (dropin_scope_) {
    const AtExit leave{[outer = dropin()->enter(dropin_scope_, key)] { dropin()->leave(outer); }};
    return body();
  }
  const OwnScope::Step step(own_scope_ ? &*own_scope_ : nullptr, key);
  body();
  OwnScope::send_held();
}

void Loop::send_held() {
  OwnScope::send_held();
  if (dropin()) dropin()->send();
}

// A GPU's queue is bounded, and so is what its pending steps hold. The host backend's is not. The
// stream may be waiting for this thread, so the wait gives up, and is longer the next time.
void Loop::limit_lead() {
  Stream& stream = *stream_;
  Context& context = stream.context;
  if (resolve(stream).position() == lead_position_ ||
      (stream.has(Stream::kNull) && context.captures->any_capturing()))
    return;
  if (lead_marker_ && !Wait(lead_patience_)
                           .until(
                               &context, [&] { return ready(*lead_marker_); }, stream.name.c_str()))
    lead_patience_ *= 2;
  lead_marker_ = record_new(stream);
  lead_position_ = resolve(stream).position();
}

rill_loop_info Loop::describe() {
  if (eager_because_) return {.choice = RILL_LOOP_EAGER, .reason = eager_because_, .steps = steps_};
  const batch::ScopeCounts counts =
      own_scope_ ? own_scope_->counts() : dropin()->counts(dropin_scope_);
  rill_loop_info info{
      .choice = own_scope_ || counts.in_graphs > 0 ? RILL_LOOP_GRAPH : RILL_LOOP_AUTO,
      .reason = reason_,
      .steps = steps_,
      .graph_steps = counts.graph_steps,
      .instantiations = counts.instantiations,
      .launches = std::reduce(std::begin(counts.by_route), std::end(counts.by_route)),
      .graph_launches = counts.in_graphs};
  const char* obstacle = own_scope_ ? OwnScope::obstacle(*stream_) : nullptr;
  if (dropin_scope_ && !dropin()->is_batching()) obstacle = "the CUDA drop-in has stepped aside";
  if (obstacle || counts.latest_route == batch::Route::kNoGain) info.choice = RILL_LOOP_EAGER;
  if (obstacle)
    info.reason = obstacle;
  else if (info.launches == 0)
    info.reason = "it has launched nothing";
  else if (info.graph_launches == info.launches)
    format_into(reason_, "all {} launches went as graphs", info.launches);
  else
    format_into(reason_, "{} of {} launches went as graphs; most of the rest {}",
                info.graph_launches, info.launches, explain_rest(counts));
  return info;
}

void watch_dropin_batches(Context& context) {
  if (is_cuda(context) && dropin()) context.batch_probe = dropin()->is_batch_open;
}

}  // namespace rill::core
