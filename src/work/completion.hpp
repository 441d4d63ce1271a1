// Continuations that run when streams get somewhere.
#pragma once

#include <unordered_map>
#include <vector>

#include "base/sorted_queue.hpp"
#include "src/stream/stream.hpp"
#include "src/work/background_poller.hpp"
#include "src/work/host_call.hpp"

struct rill_completion_queue {};

namespace rill::core {

/// The continuations of one stream form a chain. A chain is in exactly one place: `arriving_`, the
/// sweeper's `watched_`, or with the thread that is running it. So a stream's continuations run in
/// order, while different streams' can run on different threads.
class CompletionQueue final : public rill_completion_queue, public PolledQueue {
 public:
  static CompletionQueue& create(const rill_completion_queue_options& options);
  explicit CompletionQueue(const rill_completion_queue_options& options);
  void close() noexcept;

  void after(Stream& stream, const rill_closure& closure);
  void after(Event& event, const rill_closure& closure);

  /// Returns whether it ran anything.
  bool poll();
  void synchronize(Wait& wait);
  /// See rill_completion_queue_descriptor.
  int descriptor();

 private:
  /// What rill's own thread does for the queue.
  enum class Background : uint8_t { nothing, signals, polls };

  /// Other code may record a shared event again, so a helper stream waits for its present record,
  /// and this place in the helper stands in for that.
  struct StandIn {
    std::shared_ptr<Stream> helper;
    uint64_t sequence;
  };
  struct Entry {
    uint64_t sequence = 0;
    rill_closure closure{};
    std::unique_ptr<StandIn> stand_in;
  };
  struct Chain {
    uint64_t key = 0;  // its stream's id, or its event's if rill has never recorded that
    StreamPtr stream;  // if there is one
    // Changed under the queue's `mutex_`.
    base::SortedQueue<Entry> entries;
    std::weak_ptr<Stream> helper;
    std::atomic<uint64_t> first{0};  // the first entry's sequence, and its stand-in
    std::atomic<const StandIn*> first_stand_in{nullptr};
    base::Link<Chain> link;

    void note_first();
  };
  using Chains = base::List<Chain, &Chain::link>;
  using ChainMap = std::unordered_map<uint64_t, Chain>;

  void add(uint64_t key, Stream* stream, Entry&& entry);
  /// Returns the new count.
  size_t count_pending(int change) RILL_REQUIRES(mutex_);
  bool should_sweep();
  /// Asks the watched streams in turn, and takes out the first chain that has news, if any.
  Chain* sweep(bool from_start);
  void admit_arrivals() RILL_REQUIRES(sweeping_);
  /// Returns whether it ran a continuation.
  bool run(Chain& chain);
  /// Back into `arriving_`, or away if it is empty.
  void put_back(Chain& chain) RILL_REQUIRES(mutex_);
  bool serve_in_background() override;
  /// Makes the descriptor readable if a continuation is due.
  void signal_if_due();
  bool take_signal();

  std::atomic<Background> background_;
  Owner owner_;

  base::Mutex mutex_{base::Rank::container};
  ChainMap chains_ RILL_GUARDED_BY(mutex_);
  std::vector<ChainMap::node_type> spare_chains_ RILL_GUARDED_BY(mutex_);
  Chains arriving_ RILL_GUARDED_BY(mutex_);
  int descriptor_ RILL_GUARDED_BY(mutex_) = -1;
  std::atomic<bool> any_arriving_{false};  // changed under `mutex_`, as `signalled_` is

  base::Mutex sweeping_{base::Rank::completion_sweep};
  Chains watched_ RILL_GUARDED_BY(sweeping_);
  std::atomic<Chain*> unasked_{nullptr};  // where a sweep goes on after running a chain
  std::atomic<bool> submitted_{false};    // since the last poll
  std::atomic<Clock::time_point> next_sweep_{};
};

}  // namespace rill::core
