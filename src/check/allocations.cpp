// The lives of buffers and scratch, and the quarantine that delays their reuse.
//
// A drop goes to the pool as usual. When the pool offers such memory again too soon, the block is
// set aside and the pool is asked once more. So a stale pointer does not land in live memory.
#include "src/check/state.hpp"
#include "src/memory/buffer.hpp"
#include "src/memory/scratch.hpp"
#include "src/support/process.hpp"

namespace rill::core::checker {
namespace {

constexpr size_t kRememberedDrops = 4096, kQuarantinedDrops = 256;
/// A drop is not set aside in more pieces than this, which would take long.
constexpr size_t kMostPieces = 16;

struct Quarantine {
  struct Entry {
    Block* block;
    size_t bytes;
    uint64_t drop_number;
  };

  base::Mutex mutex;
  std::vector<Entry> entries RILL_GUARDED_BY(mutex);
  size_t bytes RILL_GUARDED_BY(mutex) = 0;
};

/// Lets go of the blocks that stand for drops before that one. Says whether there were any.
bool release_before(uint64_t drop_number) noexcept {
  auto& quarantine = base::immortal<Quarantine>();
  for (bool any = false;; any = true) {
    base::Lock lock(quarantine.mutex);
    const auto due = std::ranges::find_if(
        quarantine.entries, [&](const auto& entry) { return entry.drop_number < drop_number; });
    if (due == quarantine.entries.end()) return any;
    Block& block = *due->block;
    quarantine.bytes -= due->bytes;
    quarantine.entries.erase(due);
    lock.unlock();
    drop_buffer(block);
  }
}

/// The number of the oldest drop whose memory should not be reused yet.
uint64_t oldest_quarantined() {
  const Locked state;
  uint64_t oldest = state->drops + 1;
  size_t bytes = 0;
  for (auto drop = state->dropped.rbegin(); drop != state->dropped.rend(); ++drop) {
    bytes += (*drop)->bytes;
    if (bytes > quarantine_bytes() || state->drops - (*drop)->drop_number >= kQuarantinedDrops)
      break;
    oldest = (*drop)->drop_number;
  }
  return oldest;
}

auto overlapping(const Locked& state, const rill_span& span) {
  const auto begin = reinterpret_cast<uintptr_t>(span.data);
  auto& allocations = state->allocations;
  auto first = allocations.upper_bound(begin);
  if (first != allocations.begin())
    if (const Allocation& below = *std::prev(first)->second; begin - below.begin < below.bytes)
      --first;
  return std::pair(first, allocations.lower_bound(begin + span.bytes));
}

bool try_set_aside(Block& block, const rill_span& span, uint64_t oldest) {
  uint64_t newest = 0;
  {
    const Locked state;
    for (auto [old, end] = overlapping(state, span); old != end; ++old)
      if (old->second->bytes / kMostPieces <= span.bytes)
        newest = std::max(newest, old->second->drop_number);
  }
  if (newest < oldest) return false;
  auto& quarantine = base::immortal<Quarantine>();
  {
    const base::Lock lock(quarantine.mutex);
    if (quarantine.bytes + span.bytes > quarantine_bytes()) return false;
    quarantine.bytes += span.bytes;
  }
  if (block.holder == Holder::scratch) turn_into_buffer(block);
  const base::Lock lock(quarantine.mutex);
  quarantine.entries.push_back({&block, span.bytes, newest});
  return true;
}

/// The launches of graphs that share a capture's memory run one at a time.
void order_launches_by_scratch(const Locked& state, const Target& target) {
  if (OpenCapture* capture = capture_of(state, target); capture && !capture->scratch_order)
    capture->plan.orders.insert(capture->scratch_order = std::make_shared<Clock>());
}

void note_allocation(Context& context, Stream* stream, const Block& block) {
  const rill_span span = buffer_span(block);
  forget_earlier_owners(span);  // first, because the target asks the driver, which may fail
  const std::optional<Target> target = stream ? std::optional<Target>(*stream) : std::nullopt;
  const auto allocation = std::make_shared<Allocation>(
      Allocation{context, reinterpret_cast<uintptr_t>(span.data), span.bytes, span.kind,
                 block.holder == Holder::scratch ? kScratch : kBuffer,
                 std::make_shared<Operation>(Operation{Operation::kAllocation, "the program",
                                                       target ? target->name : "", this_call_site(),
                                                       context.id()})});
  const Locked state;
  state->allocations[allocation->begin] = allocation;
  if (!target) return;

  if (target->capture) {
    allocation->is_captures_own = allocation->is_in_graph = true;
    return order_launches_by_scratch(state, *target);
  }
  const QueuePtr& queue = *allocation->users.insert(queue_of(state, *target)).first;
  // Memory that the host can touch is idle when it is handed out.
  if (const Epoch last = queue->cursor.latest(); last.lane && span.kind == RILL_MEMORY_DEVICE)
    allocation->gates.push_back(last);
}

}  // namespace

void forget_earlier_owners(const rill_span& span) {
  const Locked state;
  for (auto [old, end] = overlapping(state, span); old != end; old = state->allocations.erase(old))
    old->second->is_replaced = true;
}

Block& allocate(Context& context, Stream* stream, const std::function<Block&()>& take) {
  if (!finds_races()) {
    if (stream)
      update([&] {
        const Target target(*stream);
        order_launches_by_scratch(Locked(), target);
      });
    return take();
  }
  // A graph's memory is its own, so delaying its reuse would only make the graph larger.
  uint64_t oldest = UINT64_MAX;
  if (!(stream && current_capture(resolve(*stream)))) release_before(oldest = oldest_quarantined());
  for (;;) {
    Block* block = nullptr;
    try {
      block = &take();
    } catch (const Failure& failure) {
      if (failure.status != RILL_ERROR_OUT_OF_MEMORY || !release_before(UINT64_MAX)) throw;
      oldest = UINT64_MAX;
      continue;
    }
    const rill_span span = buffer_span(*block);
    if (span.bytes == 0) return *block;
    bool is_set_aside = false;
    update([&] {
      if (!(is_set_aside = try_set_aside(*block, span, oldest)))
        note_allocation(context, stream, *block);
    });
    if (!is_set_aside) return *block;
  }
}

void release_quarantine() noexcept { release_before(UINT64_MAX); }

void declared_use(Stream& stream, const void* address) {
  const Target target(stream);
  const Locked state;
  const AllocationPtr allocation = allocation_at(state, reinterpret_cast<uintptr_t>(address));
  if (allocation && allocation->noun == kBuffer) add_user(state, target, *allocation);
}

void declared_use_of_scratch(Stream& stream, Block& block) {
  waited(stream, *block.stream);
  const Target target(stream);
  const Locked state;
  if (const auto allocation = allocation_at(state, reinterpret_cast<uintptr_t>(block.data.load())))
    add_user(state, target, *allocation);
}

AllocationPtr find_allocation(const void* address) {
  const Locked state;
  const auto found = state->allocations.find(reinterpret_cast<uintptr_t>(address));
  return found != state->allocations.end() && !found->second->drop ? found->second : nullptr;
}

void dropped(const AllocationPtr& allocation) {
  if (!allocation) return;
  const Actor actor{std::make_shared<Operation>(
      Operation{Operation::kDrop, "the program", allocation->creation->stream, this_call_site(),
                allocation->context.id()})};
  const Locked state;
  // The next owner writes it, after the work so far of its users and of no other stream.
  if (!allocation->users.empty() && !allocation->is_in_graph && !in_host_function()) {
    Clock clock;
    for (const QueuePtr& user : allocation->users) clock.join(user->cursor.clock);
    allocation->history.add(
        {{reinterpret_cast<const void*>(allocation->begin), allocation->bytes}, RILL_ACCESS_WRITE},
        [&](const Epoch& earlier) { return clock.covers(earlier) || earlier.is_released(); },
        [&](const History::Entry& earlier, Interval bytes) {
          add_finding({earlier.actor, actor, verb_of(earlier.mode, earlier.certainty), "drops",
                       bytes, allocation, earlier.certainty != Certainty::kPresumed});
        });
  }
  allocation->drop = actor.operation;
  allocation->drop_number = ++state->drops;
  allocation->users.clear();
  allocation->gates.clear();
  if (!allocation->is_in_graph) allocation->history.clear();

  state->dropped.push_back(allocation);
  if (state->dropped.size() <= kRememberedDrops) return;
  if (const Allocation& oldest = *state->dropped.front(); !oldest.is_replaced)
    state->allocations.erase(oldest.begin);
  state->dropped.pop_front();
}

}  // namespace rill::core::checker
