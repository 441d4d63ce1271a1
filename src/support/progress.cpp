#include "src/support/progress.hpp"

#include <algorithm>
#include <atomic>
#include <memory>
#include <thread>
#include <vector>

#include "base/immortal.hpp"
#include "base/mutex.hpp"
#include "src/support/error.hpp"
#include "src/support/process.hpp"
#include "src/support/threads.hpp"

struct rill_progress_hook {
  const rill::core::WaitScope* scope;
  rill_progress_function function;
  void* user;
  bool background;
  std::atomic<bool> failed{false};
  char failure[512] = "";  // written once, before `failed`
  std::atomic<bool> removed{false};
  std::atomic<std::thread::id> running{};
};

namespace rill::core {
namespace {

using HookList = std::vector<std::shared_ptr<rill_progress_hook>>;

std::optional<std::chrono::microseconds> serve_in_background();

struct Hooks {
  base::Mutex lock{base::Rank::container};
  // Replaced, never changed, so that it can be walked with no lock. It may hold removed hooks.
  std::shared_ptr<const HookList> list RILL_GUARDED_BY(lock) = std::make_shared<HookList>();
  Service service{"rill-hooks", serve_in_background};
};

std::atomic<size_t> live_hooks{0};

template <class Visit>
void for_each_hook(Visit visit) {
  auto& hooks = base::immortal<Hooks>();
  base::Lock lock(hooks.lock);
  const auto list = hooks.list;
  lock.unlock();
  for (const auto& hook : *list)
    if (!hook->removed) visit(*hook);
}

/// Does nothing if the hook is running already, or has failed.
void call(rill_progress_hook& hook) {
  if (std::thread::id nobody;
      hook.running.compare_exchange_strong(nobody, std::this_thread::get_id())) {
    const auto fail_with = [&hook](const char* failure) {
      format_into(hook.failure, "{}", failure);
      hook.failed = true;
    };
    try {
      assert_no_lock();
      if (!hook.removed && !hook.failed)
        if (const char* failure = hook.function(hook.user)) fail_with(failure);
    } catch (...) {
      fail_with(thread_is_ending() ? "it ended its thread" : "it threw an exception");
      if (thread_is_ending()) {
        hook.running = std::thread::id{};
        throw;
      }
      report_exception("progress hook");
    }
    hook.running = std::thread::id{};
  }
}

/// Throws if the hook has failed, now or earlier.
void serve(rill_progress_hook& hook) {
  call(hook);
  if (hook.failed)
    hook.scope->fail(RILL_ERROR_CALLBACK, "a progress hook failed: {}", hook.failure);
}

std::optional<std::chrono::microseconds> serve_in_background() {
  std::optional<std::chrono::microseconds> pause;
  for_each_hook([&](rill_progress_hook& hook) {
    if (hook.background && !threads_stopped() && !hook.failed &&
        or_report_unwinding("background", [&] { serve(hook); }))
      pause = std::chrono::microseconds(100);
  });
  return pause;
}

}  // namespace

rill_progress_hook* add_hook(const WaitScope& scope, rill_progress_function function, void* user,
                             bool background) {
  auto& hooks = base::immortal<Hooks>();
  if (background) hooks.service.start();
  const std::shared_ptr<rill_progress_hook> hook(
      new rill_progress_hook{&scope, function, user, background});
  {
    const base::Lock lock(hooks.lock);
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
  // A later static destructor may still wait. In a forked child the lock may be held for good.
  if (abandoned()) return hook.removed.store(true);
  auto& hooks = base::immortal<Hooks>();
  base::Lock lock(hooks.lock);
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

void serve_hooks(const WaitScope* scope, bool may_fail) {
  if (!any_hooks()) return;
  for_each_hook([=](rill_progress_hook& hook) {
    if (!scope || hook.scope == scope) may_fail ? serve(hook) : call(hook);
  });
}

}  // namespace rill::core
