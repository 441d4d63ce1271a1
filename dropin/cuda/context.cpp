#include "dropin/cuda/context.hpp"

#include "dropin/common/settings.hpp"

namespace rill::dropin::cuda {
namespace {

std::atomic<bool> has_stepped_aside{false};

}  // namespace

Context::Context(Handle handle, Context* older)
    : ContextBase{handle}, Engine(target, process.batching), older(older) {}

Context* find_or_add_context(Handle handle) {
  Context* found = find_context(handle);
  if (found || !handle) return found;
  keep_books([&] {
    static constinit std::mutex mutex;
    const std::lock_guard lock(mutex);
    if ((found = find_context(handle))) return;
    for (Context& context : all_contexts())
      if (!context.handle) found = &context;
    if (found)
      found->handle = handle;
    else
      newest_context = found = new Context(handle, newest_context);
  });
  return found;
}

Context* context_of(const Call& call, Handle stream) {
  if (stream == kNullStream || stream == kPerThreadStream) return find_or_add_context(call.current);
  // Whoever created the stream made its context known.
  if (Context* newest = newest_context; !newest || !newest->older) return newest;
  Handle handle = nullptr;
  return driver.cuStreamGetCtx(stream, &handle) == 0 ? find_or_add_context(handle) : nullptr;
}

void hold_nothing_more() {
  batch::Pause::begin();
  for (Context& context : all_contexts())
    context.batcher.send_before_call([](const batch::List&) { return false; },
                                     batch::Batcher::Also::kOlder);
}

bool is_batching() { return process.mode == Process::Mode::kHandles && !has_stepped_aside; }

void step_aside(std::string_view reason) noexcept {
  if (has_stepped_aside.exchange(true)) return;
  hold_nothing_more();
  bool checks = false;
  try {
    checks = check_requested();
  } catch (const std::exception&) {  // a bad value, which is then the reason
  }
  say(checks ? "not checking CUDA's calls: " : "not batching: ", reason);
}

}  // namespace rill::dropin::cuda
