// Swaps edges with the four neighbours, through pinned memory, so MPI need not know of the device.
#pragma once

#include <rill/rill.hpp>

#include "halo/block.hpp"

namespace halo {

/// Each side has its own stream. Its edge is sent as soon as it has reached the host, and its halo
/// is uploaded as soon as it has arrived. A progress hook does both whenever this thread is blocked
/// in rill, so MPI is only ever called from this thread.
class Exchange {
 public:
  Exchange(rill::Context context, const Block& block);

  /// Begins to fill the halo of `field`, behind the work so far on `compute`.
  void start(rill::StreamRef compute, rill::Span<double> field);
  /// Blocks for the messages that remain. Later work on `compute` sees the halo.
  void finish(rill::StreamRef compute);

  /// How many halos have been uploaded from the hook.
  int received_in_hook() const { return received_in_hook_; }

 private:
  struct Side {
    rill::Stream stream;
    rill::Buffer<double> outgoing, incoming;
  };

  void post(int side);
  /// Never blocks. Returns how many halos it uploaded.
  int progress();
  rill::Span<double> field_from(const Box& box) const;

  const Block& block_;
  std::array<Side, kSides> sides_;
  rill::Span<double> field_;
  std::array<MPI_Request, 2 * kSides> requests_;  // receives, then sends
  int unfinished_ = 0, received_in_hook_ = 0;
  rill::CompletionQueue packed_;
  rill::ProgressHook hook_;
};

}  // namespace halo
