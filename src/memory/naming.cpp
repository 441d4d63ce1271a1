#include "src/memory/naming.hpp"

#include <cstring>
#include <functional>

#include "src/memory/capture_free_lists.hpp"
#include "src/memory/sharing.hpp"
#include "src/stream/ordering.hpp"

namespace rill::core {
namespace {

/// The graph may be launched on any stream while the last owner of a kept block is still running.
void follow_last_owner(const Capture& capture, GraphResources& resources, const Position& end) {
  if (capture.own && end.is_pending()) CaptureFreeLists::of(resources).follow(resources, end);
}

/// One use of a block by a stream. It is looked at under the slab's lock, and acted on after that.
class Naming {
 public:
  Naming(Stream& stream, Capture* capture) : stream_(stream), capture_(capture) {}
  /// For a launch that is being submitted outside a capture.
  explicit Naming(const Submission& launch)
      : stream_(launch.stream), capture_(nullptr), launch_(&launch) {}

  /// Takes the graph's claim, or drops it, instead of the graph.
  std::function<void(std::shared_ptr<void>)> take_claim;

  void look_at(Block& block) { capture_ ? look_in_capture(block) : look_outside(block); }

  void act() {
    if (capture_ && claim_) keep();
    if (!new_user_of_) return;
    // First, or another thread could find the stream a user already, and get ahead of this wait.
    if (captured_allocation_) wait(stream_, *captured_allocation_);
    if (!capture_ && allocation_.is_pending()) {
      const auto follow = [&](const Submission& submission) { wait(submission, allocation_); };
      launch_ ? follow(*launch_) : Submission::run(stream_, Submission::kWork, nullptr, follow);
    }
    Context& owner = new_user_of_->slab->context;
    if (&owner != &stream_.context) owner.pool->has_remote_users = true;
    const base::Lock lock(new_user_of_->slab->mutex);
    if (Sharing* sharing = sharing_of(*new_user_of_)) sharing->add_user(stream_);
  }

 private:
  void look_outside(Block& block) {
    if (!block.is_held() || (block.holder == Holder::scratch && !launch_)) return;
    if (block.stream ? block.stream == &stream_ : &block.slab->context == &stream_.context) return;
    if (block.load() == Block::State::shared && block.sharing->others.contains(&stream_)) return;
    new_user_of_ = &block;
    // Whoever takes scratch to a second stream has ordered that stream after the first.
    if (block.holder == Holder::stream_buffer)
      allocation_ = {StreamPtr(*block.stream), block.sequence};
  }

  void look_in_capture(Block& block) {
    const Sharing* sharing = sharing_of(block);
    if (!sharing) return;
    const bool is_stream_buffer = block.holder == Holder::stream_buffer;
    if (sharing->capture.get() != capture_) {
      claim_ = sharing->claim;
      if (is_stream_buffer) allocation_ = {sharing->own.stream, block.sequence};
    } else if (is_stream_buffer && block.stream != &stream_ &&
               !sharing->others.contains(&stream_)) {
      new_user_of_ = &block;
      captured_allocation_ = sharing->allocated.get();
    }
  }

  void keep() {
    const std::shared_ptr<GraphResources> resources = capture_->resources();
    take_claim ? take_claim(claim_) : resources->keep(claim_);
    follow_last_owner(*capture_, *resources, allocation_);
  }

  Stream& stream_;
  Capture* const capture_;
  const Submission* const launch_ = nullptr;
  Block* new_user_of_ = nullptr;
  std::shared_ptr<BlockClaim> claim_;  // for the graph to keep
  Position allocation_;
  Event* captured_allocation_ = nullptr;
};

void name_address(Naming naming, const void* pointer, Context& likely_owner) {
  visit_block(likely_owner, pointer, [&](Block& block) { naming.look_at(block); });
  naming.act();
}

void name_block(Naming naming, Block& block) {
  {
    const base::Lock lock(block.slab->mutex);
    naming.look_at(block);
  }
  naming.act();
}

template <class Function>
void for_each_address(const void* value, size_t bytes, Function function) {
  for (size_t at = 0; at + sizeof(void*) <= bytes; at += sizeof(void*)) {
    const void* word = nullptr;
    std::memcpy(&word, static_cast<const char*>(value) + at, sizeof word);
    if (SlabMap::may_contain(word)) function(word);
  }
}

/// Addresses that need no second look in that user's launches while no block changes hands.
struct Settled {
  bool has(const void* address, uint64_t stream_id, uint64_t now) const {
    return reinterpret_cast<uintptr_t>(address) - begin < bytes && user == stream_id &&
           handovers == now;
  }

  uintptr_t begin;
  size_t bytes;
  uint64_t user;  // a stream's id, or the address of a context for all of its streams
  uint64_t handovers;
};

struct SettledAddresses {
  /// Most programs pass the same few addresses again and again.
  Settled by_hash[64];
  /// Others pass many parts of a few large buffers.
  Settled latest[4];
  unsigned count;
};
thread_local SettledAddresses settled_addresses;

[[gnu::noinline]] void use_address(const Submission& launch, const void* address,
                                   uint64_t handovers, SettledAddresses& settled, Settled& entry) {
  Stream& stream = launch.stream;
  const auto all_streams = reinterpret_cast<uintptr_t>(&stream.context) | uint64_t{1} << 63;
  for (const Settled& block : settled.latest)
    if (block.has(address, all_streams, handovers) || block.has(address, stream.id, handovers)) {
      entry = {block.begin, block.bytes, stream.id, handovers};
      return;
    }
  Settled found{reinterpret_cast<uintptr_t>(address), 1, stream.id, handovers};
  Naming naming(launch);
  bool is_free = false;  // its stream can allocate it again with no handover
  visit_block(stream.context, address, [&](Block& block) {
    is_free = !block.is_held();
    naming.look_at(block);
    found.begin = reinterpret_cast<uintptr_t>(block.base);
    found.bytes = block.size;
    if (!is_free && !block.stream && &block.slab->context == &stream.context)
      found.user = all_streams;
  });
  naming.act();
  if (is_free) return;
  entry = settled.latest[settled.count++ % std::size(settled.latest)] = found;
  entry.user = stream.id;
}

}  // namespace

std::optional<rill_pointer_info> describe_held(Context& context, const void* pointer) {
  std::optional<rill_pointer_info> info;
  visit_block(context, pointer, [&](const Block& block) {
    if (!block.is_held()) return;
    const size_t offset = static_cast<const char*>(pointer) - block.data.load(),
                 bytes = block.bytes;
    if (offset < bytes)
      info = {block.slab->kind, block.slab->context.device.ordinal, bytes - offset};
  });
  return info;
}

void declare_use(Stream& stream, Block& block) {
  const std::shared_ptr<Capture> capture = current_capture(stream);
  if (!capture &&
      (block.stream ? block.stream == &stream : &block.slab->context == &stream.context))
    return;
  if (&block.slab->context.backend != &stream.context.backend) return;
  name_block({stream, capture.get()}, block);
}

void declare_use_at(Stream& stream, const void* pointer, Context& likely_owner) {
  name_address({stream, current_capture(stream).get()}, pointer, likely_owner);
}

void use_arguments(const Submission& submission, void* const* arguments,
                   const size_t* argument_bytes, size_t count) {
  const uint64_t stream_id = submission.stream.id, handovers = count_handovers();
  for (size_t i = 0; i < count; ++i)
    for_each_address(arguments[i], argument_bytes[i], [&](const void* address) {
      const uint64_t hash = (reinterpret_cast<uintptr_t>(address) + stream_id) * 0x9E3779B97F4A7C15;
      SettledAddresses& settled = settled_addresses;
      Settled& entry = settled.by_hash[hash >> 58];
      if (!entry.has(address, stream_id, handovers)) [[unlikely]]
        use_address(submission, address, handovers, settled, entry);
    });
}

void keep_arguments(Stream& stream, Capture& capture, void* const* arguments,
                    const size_t* argument_bytes, size_t count, Claims* claims) {
  for (size_t i = 0; i < count; ++i)
    for_each_address(arguments[i], argument_bytes[i], [&](const void* address) {
      Naming naming(stream, &capture);
      if (claims)
        naming.take_claim = [claims, i](std::shared_ptr<void> claim) {
          claims->push_back({i, std::move(claim)});
        };
      name_address(std::move(naming), address, stream.context);
    });
}

void claim_argument(Context& context, size_t index, const void* value, size_t bytes, Claims& claims,
                    std::vector<Position>& allocations) {
  for_each_address(value, bytes, [&](const void* address) {
    std::shared_ptr<void> claim;
    Position allocation;
    visit_block(context, address, [&](Block& block) {
      const Sharing* sharing = sharing_of(block);
      if (sharing) claim = sharing->claim;
      if (sharing && block.holder != Holder::context_buffer)
        allocation = {sharing->own.stream, block.sequence};
    });
    if (claim) claims.push_back({index, std::move(claim)});
    if (allocation.is_pending()) allocations.push_back(std::move(allocation));
  });
}

void keep_in_graph(Capture& capture, Block& block) {
  // An own capture that has ended, or a foreign one that was invalidated, has no graph to give it
  // to.
  const auto resources =
      capture.own || !capture.native_graph ? capture.resources_if_any() : capture.resources();
  if (!resources) return;
  base::Lock lock(block.slab->mutex);
  const Sharing& sharing = *sharing_of(block);
  const std::shared_ptr<BlockClaim> claim = sharing.claim;
  Position allocation;
  if (block.holder == Holder::stream_buffer && !sharing.capture)
    allocation = {sharing.own.stream, block.sequence};
  lock.unlock();
  resources->keep(claim);
  follow_last_owner(capture, *resources, allocation);
}

}  // namespace rill::core
