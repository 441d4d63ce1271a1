#include "src/memory/stream_blocks.hpp"

#include <algorithm>

#include "src/memory/capture_free_lists.hpp"
#include "src/memory/pool.hpp"
#include "src/timeline/watchlist.hpp"

namespace rill::core {

[[gnu::noinline]] StreamMemory& StreamBlocks::attach(Stream& stream) {
  return stream.attach(std::unique_ptr<StreamMemory>(new StreamBlocks(stream)));
}

StreamBlocks::~StreamBlocks() {
  if (native_id_ != 0) stream_.context.pool->forget_handle(native_id_, stream_);
}

bool StreamBlocks::needs_watching() noexcept {
  const base::Lock lock(mutex_);
  return recent_.oldest() || !scratch_.empty() || !std::ranges::all_of(released_, &FreeList::empty);
}

// ---- Released blocks

[[gnu::noinline]] void StreamBlocks::merge(Block& block) noexcept {
  newest_listed_ = std::max(newest_listed_, released(*block.slab->arena).add(block).sequence);
}

void StreamBlocks::lists_changed() noexcept {
  newest_listed_ = 0;
  for (const FreeList& list : released_)
    newest_listed_ = std::max(newest_listed_, list.newest_sequence());
  publish_position();
}

FreeList& StreamBlocks::lock(const Arena& arena) noexcept RILL_UNCHECKED {
  mutex_.lock();
  while (Block* block = recent_.oldest()) {
    recent_.remove(*block);
    merge(*block);
  }
  return released(arena);
}

void StreamBlocks::unlock() noexcept RILL_UNCHECKED {
  lists_changed();
  const bool has_pending = newest_listed_ != 0;
  mutex_.unlock();
  if (has_pending) stream_.context.with_blocks->add(*this);
}

[[gnu::noinline]] Block* StreamBlocks::take_merged(const Arena& arena, Fit fit) {
  if (Block* latest = recent_.latest_unbinned()) {
    recent_.remove(*latest);
    merge(*latest);
  }
  FreeList& list = released(arena);
  const uint64_t newest = list.newest_sequence();
  Block* block = list.take(fit);
  if (list.newest_sequence() != newest) lists_changed();
  return block;
}

Block* StreamBlocks::reuse(const Arena& arena, const Fit& fit, Holder holder) {
  const base::Lock lock(mutex_);
  Block* block = recent_.take(arena, fit);
  if (!block && !(block = take_merged(arena, fit))) return nullptr;
  publish_position();
  block->exposed = false;
  if (holder == Holder::scratch) scratch_.push_front(*block);
  return block;
}

bool StreamBlocks::try_release(Block& block) noexcept {
  block.become(Block::State::pending);
  {
    const base::Lock lock(mutex_);
    base::fence_after_lock();  // see sharing_of
    if (block.may_be_shared) [[unlikely]]
      return false;
    const bool is_scratch = block.holder == Holder::scratch;
    if (is_scratch) scratch_.erase(block);
    block.sequence = stream_.position();
    if (block.size > kLargestSmallBlock) stream_.timeline.note_large_block();
    if (Block* displaced = recent_.add(block)) merge(*displaced);
    publish_position();
    if (is_scratch) return true;  // which has kept the stream on the watchlist
  }
  stream_.context.with_blocks->add(*this);
  return true;
}

bool StreamBlocks::has_binned() {
  const base::Lock lock(mutex_);
  return recent_.has_binned();
}

BlockList StreamBlocks::take_released(uint64_t sequence) noexcept {
  BlockList taken;
  const base::Lock lock(mutex_);
  while (recent_.oldest() && recent_.oldest()->sequence <= sequence) {
    Block& block = *recent_.oldest();
    recent_.remove(block);
    taken.push_back(block);
  }
  for (FreeList& list : released_)
    while (!list.empty() && list.oldest()->sequence <= sequence) {
      Block& block = *list.oldest();
      list.remove(block);
      taken.push_back(block);
    }
  if (!taken.empty()) lists_changed();
  return taken;
}

void StreamBlocks::retire(uint64_t completed) noexcept {
  BlockList passed = take_released(completed);
  while (Block* block = passed.pop_front()) block->slab->arena->give_back(*block);
}

// ---- Other handles of the native stream

uint64_t StreamBlocks::native_id() {
  Context& context = stream_.context;
  if (native_id_ != 0 ||
      (stream_.traits() & (Stream::kShared | Stream::kThreadBound)) != Stream::kShared)
    return native_id_;
  uint64_t id = 0;
  // The question would invalidate a capture that another thread begins meanwhile.
  stream_.try_exclusively([&] { context.call<&rill_backend::stream_id>(stream_.native, &id); });
  return native_id_ = id;
}

bool StreamBlocks::is_same_native_stream(const Stream& other) {
  const auto* theirs = static_cast<const StreamBlocks*>(other.memory());
  return other.native == stream_.native && theirs && theirs->native_id_ != 0 &&
         theirs->native_id_ == native_id();
}

void StreamBlocks::inherit() {
  const uint64_t id = native_id();
  const StreamPtr earlier =
      id != 0 ? stream_.context.pool->exchange_handle(id, stream_) : StreamPtr();
  if (!earlier) return;
  note_handover();
  BlockList blocks = of(*earlier).take_released(UINT64_MAX);
  while (Block* block = blocks.pop_front()) {
    const Locked list(*this, *block->slab->arena);
    block->sequence = stream_.position();
    list->add(*block);
  }
}

// ---- Held scratch

void StreamBlocks::list_scratch(Block& block) noexcept {
  {
    const base::Lock lock(mutex_);
    scratch_.push_front(block);
    block.exposed = false;
  }
  stream_.context.with_blocks->add(*this);
}

void StreamBlocks::unlist_scratch(Block& block) noexcept {
  const base::Lock lock(mutex_);
  scratch_.erase(block);
}

bool StreamBlocks::in_use() {
  const base::Lock lock(mutex_);
  return !scratch_.empty() || declared > 0;
}

void StreamBlocks::join_foreign_capture(Capture& capture) {
  std::vector<std::shared_ptr<void>> claims;
  {
    const base::Lock lock(mutex_);
    for (Block& block : scratch_) {
      const base::Lock slab_lock(block.slab->mutex);
      if (const Sharing* sharing = block.exposed ? sharing_of(block) : nullptr)
        claims.push_back(sharing->claim);
    }
  }
  for (const auto& claim : claims) capture.resources()->keep(claim);
}

void StreamBlocks::close_in_capture(Capture& capture) {
  const auto resources = capture.resources_if_any();
  if (resources && resources->memory && stream_.ownership == Stream::Ownership::borrowed)
    CaptureFreeLists::of(*resources).close(stream_);
}

}  // namespace rill::core
