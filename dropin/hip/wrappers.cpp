// The wrappers of HIP's entry points, generated from the table.
#include "dropin/hip/wrappers.hpp"

#include "dropin/hip/handlers.hpp"

namespace rill::dropin {
namespace {

bool passes_through(bool serves_capture_queries) {
  Mode mode = process.mode.load();
  if (mode == Mode::kPassThrough || this_thread.in_wrapper) return true;
  if (mode == Mode::kUndecided) mode = decide_mode();
  return mode == Mode::kPassThrough || (mode == Mode::kCaptureQueries && !serves_capture_queries);
}

// Spans one handled call.
class Handling {
 public:
  Handling() {
    this_thread = {.in_wrapper = true, .stepped_down = process.bypass.load() != nullptr};
    count(process.handled_calls);
    set_thread_up();
  }

  ~Handling() {
    if (!this_thread.stepped_down && process.bypass.load()) drain_devices();
    restore_last_error();
    this_thread.in_wrapper = false;
  }
};

template <Entry kEntry, class Handler, class... Args>
int dispatch(Handler handler, Args... args) {
  constexpr bool kPerThread = std::string_view(name_of(kEntry)).ends_with("_spt");
  const Call<Args...> call{reinterpret_cast<int (*)(Args...)>(original(kEntry)), kPerThread};
  if constexpr (handlers::serves_last_error(kEntry)) {
    return handler(call, args...);
  } else {
    constexpr bool kServesQueries = handlers::serves_capture_queries(kEntry);
    if (passes_through(kServesQueries)) return call.function(args...);
    const Handling handling;
    return handler(call, args...);
  }
}

}  // namespace

// RILL_EACH(f, A, B, ...) is f(A, a), f(B, ax), ... for up to 16 types.
#define RILL_EACH(f, ...) __VA_OPT__(RILL_RESCAN16(RILL_STEP(f, a, __VA_ARGS__)))
#define RILL_STEP(f, id, type, ...) \
  f(type, id) __VA_OPT__(, RILL_NEXT_STEP RILL_LATER(f, id##x, __VA_ARGS__))
#define RILL_NEXT_STEP() RILL_STEP
#define RILL_LATER ()
#define RILL_RESCAN16(...) RILL_RESCAN4(RILL_RESCAN4(RILL_RESCAN4(RILL_RESCAN4(__VA_ARGS__))))
#define RILL_RESCAN4(...) RILL_RESCAN(RILL_RESCAN(RILL_RESCAN(RILL_RESCAN(__VA_ARGS__))))
#define RILL_RESCAN(...) __VA_ARGS__
#define RILL_PARAMETER(type, id) type id
#define RILL_ARGUMENT(type, id) id

#define RILL_ENTRY(handler, name, ...)                                                         \
  static int wrap_##name(RILL_EACH(RILL_PARAMETER, __VA_ARGS__)) {                             \
    const auto handle = [](auto... args) { return handlers::handler(args...); };               \
    return dispatch<Entry::name>(handle __VA_OPT__(, ) RILL_EACH(RILL_ARGUMENT, __VA_ARGS__)); \
  }
#include "dropin/hip/entry_points.inc"
#undef RILL_ENTRY

void* wrapper_of(Entry entry) {
  static void* const wrappers[] = {
#define RILL_ENTRY(handler, name, ...) reinterpret_cast<void*>(&wrap_##name),
#include "dropin/hip/entry_points.inc"
#undef RILL_ENTRY
  };
  return wrappers[static_cast<size_t>(entry)];
}

}  // namespace rill::dropin
