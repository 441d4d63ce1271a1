// Finds what a kernel has written, by comparing memory before and after it.
#pragma once

#include "src/check/changes.hpp"
#include "src/device/context.hpp"

namespace rill::core::checker {

/// Some memory that a kernel was given.
struct Watched {
  Interval bytes;
  bool is_on_host = false;  // so that this thread can read it
  std::shared_ptr<const Changes> changes{};
};

/// One thread at a time may use it, under a Relaxed. It never frees, and works on a stream of its
/// own, so that it waits for no kernel of the program's. Its calls throw if the driver fails.
class Snapshot {
 public:
  explicit Snapshot(Context& context) : context_(context) {}

  /// False if it cannot. Allocating and loading code can wait for running kernels, so it does
  /// neither unless it `may_wait`.
  bool save(std::span<const Watched> memory, bool may_wait);
  /// Sets the changes since `save`, or gives false.
  bool compare(std::span<Watched> memory);

 private:
  struct Room {
    char* data = nullptr;
    size_t bytes = 0;
  };

  bool is_idle();
  bool reserve(Room& room, rill_memory_kind kind, size_t bytes, bool may_grow);
  /// Has the device save its memory, or compare it, and waits for that.
  bool run_on_device(std::span<const Watched> memory, bool compares);

  Context& context_;
  void* stream_ = nullptr;
  void* kernel_ = nullptr;  // null if the backend cannot load it, and the host has to compare
  bool is_late_ = false;    // the stream has work that was given up on
  Room on_device_, pinned_;
  std::vector<char> on_host_;
};

}  // namespace rill::core::checker
