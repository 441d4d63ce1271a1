// Host-to-host copies, spread over a few worker threads.
#pragma once

#include <atomic>

#include "base/call_gate.hpp"
#include "src/support/parallel_job.hpp"
#include "src/work/volume.hpp"

namespace rill::core {

enum class Route { upload, download, host_to_host };

inline constexpr unsigned kMostCopyThreads = 64;

/// RILL_COPY_THREADS, else up to 8 within the process's CPU affinity.
unsigned default_copy_threads();
/// How many threads help the one that makes a copy of that size.
unsigned helpers_for(const Context& context, size_t bytes);

/// The host's side of one copy, a chunk at a time.
class Transfer final : private ParallelJob {
 public:
  using CopyBytes = void (*)(char* to, const char* from, size_t bytes);

  /// `bytes` is the size of the whole copy. No piece begins once `gate` is closed.
  Transfer(const Context& context, Route route, size_t bytes, base::CallGate& gate);
  /// For a caller that waits for the copy, so that its memory stays whatever happens.
  Transfer(const Context& context, Route route, size_t bytes)
      : Transfer(context, route, bytes, always_open_) {}
  ~Transfer() { stop(); }
  Transfer(const Transfer&) = delete;
  Transfer& operator=(const Transfer&) = delete;

  bool is_parallel() const { return helpers_ > 0; }

  /// Returns at once. The previous chunk must be finished. Unless this is the `last`, the workers
  /// stay awake for the next.
  void start(const Volume& chunk, bool last) noexcept;
  void finish() noexcept;
  void copy(const Volume& chunk, bool last) noexcept {
    start(chunk, last);
    finish();
  }
  /// Finishes, and says that no more chunks will come.
  void stop() noexcept;

 private:
  void work() noexcept override;
  void copy_piece(size_t at) const noexcept;

  const unsigned helpers_;
  const CopyBytes copy_bytes_;
  base::CallGate always_open_;
  base::CallGate& gate_;
  Volume chunk_{};
  size_t bytes_ = 0;
  std::atomic<size_t> taken_{0};
  bool offered_ = false;
};

}  // namespace rill::core
