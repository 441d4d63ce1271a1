#include "src/progress.hpp"

#include <algorithm>
#include <atomic>
#include <memory>
#include <vector>

#include "base/immortal.hpp"
#include "base/spin_lock.hpp"
#include "src/error.hpp"
#include "src/service.hpp"

struct rill_progress_hook {
  const rill::core::Context* context;
  rill_callback function;
  void* user;
  bool background;
  std::atomic<bool> removed{false};
  std::atomic<std::thread::id> running{};
};

namespace rill::core {
namespace {

using HookList = std::vector<std::shared_ptr<rill_progress_hook>>;

std::optional<std::chrono::microseconds> serve_in_background();

struct Hooks {
  base::SpinLock lock;
  // Replaced, never changed, so that it can be walked with no lock. It may hold removed hooks.
  std::shared_ptr<const HookList> list = std::make_shared<HookList>();
  Service service{serve_in_background};
};

std::atomic<size_t> live_hooks{0};

/// Returns whether any hook was chosen.
template <class Predicate>
bool serve(Predicate chosen) {
  auto& hooks = base::immortal<Hooks>();
  std::unique_lock lock(hooks.lock);
  const auto list = hooks.list;
  lock.unlock();
  bool any = false;
  for (const auto& hook : *list) {
    if (hook->removed || !chosen(*hook)) continue;
    any = true;
    std::thread::id nobody;
    if (!hook->running.compare_exchange_strong(nobody, std::this_thread::get_id())) continue;
    if (!hook->removed) or_report("progress hook", [&] { hook->function(hook->user); });
    hook->running = std::thread::id{};
  }
  return any;
}

std::optional<std::chrono::microseconds> serve_in_background() {
  if (!serve([](const rill_progress_hook& hook) { return hook.background; })) return std::nullopt;
  return std::chrono::microseconds(100);
}

}  // namespace

rill_progress_hook* add_hook(Context& context, rill_callback function, void* user,
                             bool background) {
  auto& hooks = base::immortal<Hooks>();
  if (background) hooks.service.start();
  const std::shared_ptr<rill_progress_hook> hook(
      new rill_progress_hook{&context, function, user, background});
  {
    const std::lock_guard lock(hooks.lock);
    auto list = std::make_shared<HookList>(*hooks.list);
    std::erase_if(*list, [](const auto& old) { return old->removed.load(); });
    list->push_back(hook);
    hooks.list = std::move(list);
  }
  ++live_hooks;
  if (background) hooks.service.wake();
  return hook.get();
}

void remove_hook(rill_progress_hook& hook) noexcept {
  auto& hooks = base::immortal<Hooks>();
  std::unique_lock lock(hooks.lock);
  const auto keep_alive = hooks.list;
  hook.removed = true;
  lock.unlock();
  --live_hooks;
  const auto elsewhere = [&] {
    const std::thread::id thread = hook.running;
    return thread != std::thread::id{} && thread != std::this_thread::get_id();
  };
  while (elsewhere()) std::this_thread::yield();
}

bool any_hooks() { return live_hooks.load(std::memory_order_relaxed) > 0; }

void serve_hooks(const Context* context) {
  if (any_hooks())
    serve(
        [context](const rill_progress_hook& hook) { return !context || hook.context == context; });
}

}  // namespace rill::core
