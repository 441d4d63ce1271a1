#include "src/device/allocation.hpp"

#include <unistd.h>

#include "base/thread.hpp"
#include "src/support/wait.hpp"

namespace rill::core {

const char* kind_name(rill_memory_kind kind) {
  if (kind == RILL_MEMORY_DEVICE) return "device";
  return kind == RILL_MEMORY_PINNED ? "pinned" : "managed";
}

void DisposalQueue::drop(Disposable& item) noexcept {
  const base::Lock lock(mutex_);
  item.drop_number = ++drops_;
  dropped_.push_back(item);
}

uint64_t DisposalQueue::latest_drop() {
  const base::Lock lock(mutex_);
  return dropped_.empty() ? 0 : drops_;
}

uint64_t DisposalQueue::latest_drop_after(uint64_t count) {
  const base::Lock lock(mutex_);
  return dropped_.empty() || drops_ - last_given_ < count ? 0 : last_given_ = drops_;
}

void DisposalQueue::take_surplus(Disposables& items, uint64_t drop_number) noexcept {
  const base::Lock lock(mutex_);
  while (!dropped_.empty() && dropped_.front()->drop_number <= drop_number)
    items.push_back(*dropped_.pop_front());
}

void Allocation::free(Context& context) noexcept {
  if (!pointer) return;
  context.call_or_report<&rill_backend::deallocate>(kind, pointer);
}

void Allocation::free_unused(Context& context) noexcept {
  if (!pointer || kind != RILL_MEMORY_DEVICE || !context.frees_hold_up ||
      !context.ops.deallocate_unused)
    return Allocation::free(context);
  context.call_or_report<&rill_backend::deallocate_unused>(pointer);
}

size_t available_memory(Context& context, rill_memory_kind kind) {
  if (kind != RILL_MEMORY_DEVICE) return sysconf(_SC_AVPHYS_PAGES) * sysconf(_SC_PAGESIZE);
  size_t bytes = 0;
  const Relaxed relaxed(context);
  context.call<&rill_backend::available_memory>(&bytes);
  return bytes;
}

void check_possible(Context& context, rill_memory_kind kind, size_t bytes) {
  static const size_t host_memory = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  const size_t most = (kind != RILL_MEMORY_DEVICE ? host_memory : 0) +
                      (kind != RILL_MEMORY_PINNED ? context.device.memory : 0);
  if (bytes > most)
    context.fail(RILL_ERROR_OUT_OF_MEMORY,
                 "asked for {} bytes of {} memory, and there are {} in all", bytes, kind_name(kind),
                 most);
}

bool try_allocate(Context& context, Allocation& allocation) {
  context.check_usable();
  void* pointer = nullptr;
  try {
    const Relaxed relaxed(context);
    context.call<&rill_backend::allocate>(allocation.kind, allocation.capacity, &pointer);
  } catch (const Failure& failure) {
    if (failure.status != RILL_ERROR_OUT_OF_MEMORY) throw;
    return false;
  }
  allocation.pointer = pointer;
  return true;
}

void free_here(Context& context, Disposables& items) noexcept {
  if (items.empty()) return;
  const Relaxed relaxed(context);
  while (Disposable* item = items.pop_front()) {
    item->free(context);
    delete item;
  }
}

void free_all(Context& context, Disposables& items, Wait& wait) {
  constexpr std::chrono::milliseconds kTimeToStartThread{1};
  if (items.empty()) return;
  if (!any_hooks() && !wait.limited()) return free_here(context, items);

  ++context.frees_in_flight;
  try {
    base::start_thread("rill-free", [&context, items]() mutable {
      free_here(context, items);
      --context.frees_in_flight;
    });
  } catch (const std::exception&) {
    --context.frees_in_flight;
    return free_here(context, items);
  }
  items = {};
  // Otherwise a wait whose time is up, as in a poll, could never succeed on an idle device.
  if (Wait(kTimeToStartThread).until(&context, [&] { return context.frees_in_flight == 0; }))
    return;
  await_frees(context, wait);
}

void await_frees(Context& context, Wait& wait) {
  if (!wait.until(&context, [&] { return context.frees_in_flight == 0; }))
    context.fail(RILL_ERROR_TIMEOUT,
                 "after {:g} s the driver is still waiting for every kernel on the device, other "
                 "libraries' too",
                 wait.seconds());
}

}  // namespace rill::core
