// The queued work that writes host memory. A copy that reads its source during the call waits for
// the work that writes that source, or it would read what was there before.
#pragma once

#include "src/capture/graph_resources.hpp"

namespace rill::core {

class HostWrite final : public PendingRelease {
 public:
  /// Call before submitting the write, since this can fail. In a capture it returns null, and the
  /// graph's launches make the write.
  static std::unique_ptr<HostWrite> prepare(Stream& stream, const void* start, size_t bytes);
  /// Call after submitting it. Accepts null. Work that ends in a pending release of its own, as a
  /// staged copy and a graph's launch do, is `is_marked`.
  static void note(std::unique_ptr<HostWrite> write, bool is_marked = false) noexcept;
  /// Waits for the writes that touch those bytes.
  static void await(const void* start, size_t bytes, Wait& wait);

  HostWrite(Stream& stream, const void* start, size_t bytes);
  /// All that a launch of the graph writes.
  HostWrite(Stream& stream, std::shared_ptr<const GraphResources> graph);
  void release() noexcept override;

 private:
  struct Queued;

  bool touches(uintptr_t begin, uintptr_t end) const;

  Stream& stream_;  // alive for as long as this is among its pending releases
  const uintptr_t begin_ = 0, end_ = 0;
  const std::shared_ptr<const GraphResources> graph_;
  uint64_t position_ = 0;
  base::Link<HostWrite> queued_link_;
};

}  // namespace rill::core
