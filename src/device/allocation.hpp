// Memory as it comes from the driver and goes back to it.
#pragma once

#include <memory>

#include "base/list.hpp"
#include "src/device/context.hpp"

namespace rill::core {

class Wait;

/// Something that only a blocking driver call can get rid of.
class Disposable {
 public:
  virtual ~Disposable() = default;
  virtual void free(Context& context) noexcept = 0;

  base::Link<Disposable> link;
  uint64_t drop_number = 0;  // counts the drops of its kind
};

using Disposables = base::List<Disposable, &Disposable::link>;

/// Dropped items that work on any stream may still use. See reclaim.hpp for who frees them.
class DisposalQueue {
 public:
  void drop(Disposable& item) noexcept;
  /// The number of the latest drop, or 0 if the queue is empty.
  uint64_t latest_drop();
  /// The same, but 0 unless `count` more have been dropped since it last gave a number.
  uint64_t latest_drop_after(uint64_t count);
  /// Takes out the items that were dropped up to then.
  void take_surplus(Disposables& items, uint64_t drop_number) noexcept;

  std::atomic<size_t> live{0};

 private:
  base::Mutex mutex_;
  Disposables dropped_ RILL_GUARDED_BY(mutex_);
  uint64_t drops_ RILL_GUARDED_BY(mutex_) = 0;
  uint64_t last_given_ RILL_GUARDED_BY(mutex_) = 0;
};

struct Allocation : Disposable {
  /// Waits for the device's work so far.
  void free(Context& context) noexcept override;
  /// For memory that no work uses. It waits only where the backend cannot do without.
  void free_unused(Context& context) noexcept;

  rill_memory_kind kind = RILL_MEMORY_DEVICE;
  void* pointer = nullptr;
  size_t capacity = 0;
};

const char* kind_name(rill_memory_kind kind);
/// How much of that kind the driver, or for the host's kinds the system, has free.
size_t available_memory(Context& context, rill_memory_kind kind);
/// Fails at once for a size that the device could never hold.
void check_possible(Context& context, rill_memory_kind kind, size_t bytes);
/// Fills in `pointer`. False if the driver is out of memory.
bool try_allocate(Context& context, Allocation& allocation);

/// Frees and deletes them all, on this thread.
void free_here(Context& context, Disposables& items) noexcept;
/// The same for a wait. The driver waits for unrelated kernels here, so where there are
/// hooks or a deadline another thread makes the calls. That thread goes on after a timeout.
void free_all(Context& context, Disposables& items, Wait& wait);
/// Waits for such threads. While one is in the driver, other calls can block behind it.
void await_frees(Context& context, Wait& wait);

}  // namespace rill::core
