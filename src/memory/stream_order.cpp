#include "src/memory/stream_order.hpp"

#include <unistd.h>

#include <algorithm>

#include "src/memory/capture_free_lists.hpp"
#include "src/memory/stream_blocks.hpp"
#include "src/memory/supply.hpp"
#include "src/stream/ordering.hpp"
#include "src/support/process.hpp"

namespace rill::core {
namespace {

// Advice and migration go by whole pages, which have 64 KiB on Grace Hopper.
size_t managed_page() { return sysconf(_SC_PAGESIZE); }

[[gnu::always_inline]] inline Fit fit_of(Arena& arena, const Request& request) {
  return arena.context.pool->fit(arena, padded_size(arena.context, request),
                                 arena.kind == RILL_MEMORY_MANAGED ? managed_page() : kGrain);
}

/// Launches of graphs that share a block must not overlap.
void order_launches(GraphResources& resources, const Capture& capture) {
  if (resources.scratch_order) return;
  auto order =
      capture.own ? std::make_shared<LaunchOrder>() : capture.context.captures->foreign_order();
  merge(resources.orders, {order});
  resources.scratch_order = std::move(order);
}

[[gnu::noinline]] Block* take_captured(Stream& stream, Request request,
                                       std::shared_ptr<Capture> capture) {
  Arena& arena =
      stream.context.pool->arena(request.use == Use::staging ? Use::graph_staging : request.use);
  const Fit fit = fit_of(arena, request);
  const std::shared_ptr<GraphResources> resources = capture->resources();
  order_launches(*resources, *capture);
  auto sharing = std::make_unique<Sharing>();
  sharing->own.stream = StreamPtr(stream);
  sharing->capture = std::move(capture);
  sharing->reusable = !request.idle;
  resources->keep(sharing->claim);
  StreamBlocks::of(stream);  // now, so that the release cannot fail

  OwnBlocks& own = CaptureFreeLists::of(*resources).open(stream);
  Block* block = request.idle ? nullptr : OwnBlocks::Locked(own, arena)->take(fit);
  const bool takes_device_memory = !block && arena.kind == RILL_MEMORY_DEVICE;
  if (takes_device_memory) stream.context.captures->check_kept_memory(*sharing->capture);
  if (!block)
    block = supply({.arena = arena,
                    .fit = fit,
                    .holder = request.holder,
                    .own = request.idle ? nullptr : &own,
                    .optional = request.optional,
                    .is_captured = true});
  if (!block) return nullptr;
  if (takes_device_memory) stream.context.captures->count_kept_memory(*sharing->capture, fit.size);
  sharing->claim->block = block;
  block->become(Block::State::in_graph);
  if (std::exchange(block->sequence, 0) != 0 && request.holder == Holder::stream_buffer)
    sharing->allocated = record_new(stream);

  const base::Lock lock(block->slab->mutex);
  hand_out(*block, &stream, request);
  block->sharing = sharing.release();
  block->may_be_shared = true;
  block->become(Block::State::shared);
  return block;
}

[[gnu::noinline]] Block* take_cold(Stream& stream, Request request, Arena& arena, Fit fit) {
  StreamBlocks& blocks = StreamBlocks::of(stream);
  if (stream.has(Stream::kShared)) blocks.inherit();
  const bool has_bins =
      arena.use == Use::buffer && fit.size_class == SizeClass::small && blocks.has_binned();
  Block* block = request.idle || has_bins ? nullptr : OwnBlocks::Locked(blocks, arena)->take(fit);
  if (!block)
    block = supply({arena, fit, request.holder, request.idle ? nullptr : &blocks,
                    request.idle ? nullptr : &stream, request.optional, has_bins});
  if (block && request.holder == Holder::scratch) blocks.list_scratch(*block);
  return block;
}

/// Work on a second stream is not ordered before the next taker, nor is another graph's.
bool try_reuse_in_capture(Block& block, Sharing& sharing) noexcept {
  const auto resources = sharing.capture->resources_if_any();
  if (!resources || !sharing.reusable || !sharing.others.empty() || sharing.claim.use_count() > 2)
    return false;
  sharing.claim->block = nullptr;
  if (CaptureFreeLists::of(*resources).give_back(block)) return true;
  sharing.claim->block = &block;
  return false;
}

[[gnu::noinline]] void release_shared(Block& block, Sharing& sharing,
                                      bool in_own_capture) noexcept {
  if (sharing.claim.use_count() > 1) block.become(Block::State::in_graph);
  if (sharing.capture && in_own_capture) {
    try_reuse_in_capture(block, sharing);
    return;
  }
  if (block.holder == Holder::scratch) {
    StreamBlocks::of(*block.stream).unlist_scratch(block);
    for (auto& [address, user] : sharing.others)
      if (user.is_declared) --StreamBlocks::of(*user.stream).declared;
  }
  sharing.release_users();
}

}  // namespace

size_t padded_size(Context& context, const Request& request) {
  if (request.alignment & (request.alignment - 1)) [[unlikely]]
    context.fail(RILL_ERROR_INVALID_ARGUMENT, "alignment {} is not a power of two",
                 request.alignment);
  if ((request.bytes | request.alignment) > SIZE_MAX / 4) [[unlikely]]
    context.fail(RILL_ERROR_OUT_OF_MEMORY,
                 "asked for {} bytes aligned to {}, which no device has; did a size overflow?",
                 request.bytes, request.alignment);
  return std::max<size_t>(request.bytes, 1) + std::max(request.alignment, kGrain) - kGrain;
}

void hand_out(Block& block, Stream* stream, const Request& request) noexcept {
  const uintptr_t padding = -reinterpret_cast<uintptr_t>(block.base) & (request.alignment - 1);
  block.data.store(block.base + padding, std::memory_order_relaxed);
  block.bytes.store(request.bytes, std::memory_order_relaxed);
  block.holder = request.holder;
  block.stream = stream;
  block.become(Block::State::held);
}

// Inline, so that what is constant in each kind of request costs nothing.
[[gnu::always_inline]] inline Block* take(Stream& stream, const Request& request) {
  stream.context.check_alive();
  if (auto capture = current_capture(stream)) [[unlikely]]
    return take_captured(stream, request, std::move(capture));
  Arena& arena = stream.context.pool->arena(request.use);
  Fit fit = fit_of(arena, request);
  if (request.use == Use::buffer && fit.size_class == SizeClass::small &&
      !stream.context.pool->is_near_cap(fit.size))
    fit.size = RecentBlocks::binned_size(fit.size);
  Block* block =
      request.idle ? nullptr : StreamBlocks::of(stream).reuse(arena, fit, request.holder);
  if (!block && !(block = take_cold(stream, request, arena, fit))) [[unlikely]]
    return nullptr;
  hand_out(*block, &stream, request);
  return block;
}

Block* take_block(Stream& stream, const Request& request) { return take(stream, request); }

Block* take_device_scratch(Stream& stream, size_t bytes) {
  return take(stream, {Use::scratch, bytes});
}

std::shared_ptr<Capture> capture_at_release(Stream& stream) {
  if (!may_call_driver() || !stream.takes_markers() ||
      (stream.has(Stream::kMayCapture) && stream.context.was_reset()) || stream.context.dead())
    return stream.has(Stream::kCapturing) ? stream.context.captures->capture_of(stream) : nullptr;
  std::shared_ptr<Capture> capture = current_capture(stream);
  // No other thread can mark a thread's own stream.
  if (stream.has(Stream::kThreadBound)) mark(stream);
  return capture;
}

void release_block(Block& block, bool in_own_capture) noexcept {
  StreamBlocks& blocks = StreamBlocks::of(*block.stream);
  while (!blocks.try_release(block))
    [[unlikely]] if (const auto sharing = stop_holding(block)) return release_shared(
        block, *sharing, in_own_capture);
}

}  // namespace rill::core
