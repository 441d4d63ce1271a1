#include "src/memory/slab.hpp"

namespace rill::core {
namespace {

/// What a vendor's allocator needs: the context current, and other threads' captures safe from it.
class VendorScope {
 public:
  explicit VendorScope(Context& context) : context_(context), relaxed_(context) {
    assert_no_lock();
    context.call<&rill_backend::enter>(&previous_);
  }
  ~VendorScope() { context_.call_or_report<&rill_backend::leave>(previous_); }
  VendorScope(const VendorScope&) = delete;
  VendorScope& operator=(const VendorScope&) = delete;

 private:
  Context& context_;
  const Relaxed relaxed_;
  void* previous_ = nullptr;
};

}  // namespace

Upstream::~Upstream() {
  assert_no_lock();
  if (release) or_report("release callback", [this] { release(user); });
}

Slab::Slab(Context& context, rill_memory_kind kind, size_t capacity, SlabMap& map,
           SlabTotals& totals)
    : context(context), map_(map), totals_(totals) {
  this->kind = kind;
  this->capacity = capacity;
}

Slab::~Slab() {
  assert(!first.after && "only an unused slab goes");
  while (Block* spare = spares_.pop_front()) delete spare;
}

bool Slab::allocate_upstream() {
  context.check_usable();
  const VendorScope scope(context);
  void* memory = upstream_->allocate(capacity, upstream_->user);
  if (!memory) return false;
  if (map_.overlaps(memory, capacity))
    context.fail(RILL_ERROR_CALLBACK, "the upstream allocator gave {}, which rill has already",
                 memory);
  if (reinterpret_cast<uintptr_t>(memory) % kGrain != 0) {
    upstream_->deallocate(memory, capacity, upstream_->user);
    context.fail(RILL_ERROR_CALLBACK, "the upstream allocator gave {}, which is not aligned to {}",
                 memory, kGrain);
  }
  pointer = memory;
  return true;
}

bool Slab::allocate(std::shared_ptr<Upstream> source) RILL_UNCHECKED {
  upstream_ = std::move(source);
  if (!(upstream_ ? allocate_upstream() : try_allocate(context, *this))) return false;
  first.slab = this;
  first.base = static_cast<char*>(pointer);
  first.size = capacity;
  blocks_.insert(first);
  map_.add(*this);
  return true;
}

void Slab::free(Context&) noexcept {
  map_.remove(*this);
  if (!upstream_)
    free_unused(context);
  else if (!context.dead())
    or_report("release", [this] {
      const VendorScope scope(context);
      upstream_->deallocate(pointer, capacity, upstream_->user);
    });
  totals_.reserved -= capacity;
  ++totals_.frees;
}

void Slab::prepare_splits(size_t count) {
  for (; spare_count_ < count; ++spare_count_) spares_.push_front(*new Block);
}

Block& Slab::split(Block& block, size_t size) noexcept {
  assert(size > 0 && size < block.size && size % kGrain == 0);
  --spare_count_;
  Block& rest = *spares_.pop_front();
  rest.slab = this;
  rest.base = block.base + size;
  rest.size = std::exchange(block.size, size) - size;
  rest.sequence = block.sequence;
  rest.become(block.load());
  rest.before = &block;
  rest.after = std::exchange(block.after, &rest);
  if (rest.after) rest.after->before = &rest;
  blocks_.insert(rest);
  return rest;
}

void Slab::absorb_next(Block& block) noexcept {
  Block& next = *block.after;
  blocks_.erase(next);
  block.size += next.size;
  block.after = next.after;
  if (block.after) block.after->before = &block;
  spares_.push_front(next);
  ++spare_count_;
}

Block& Slab::block_at(const void* address) {
  return *blocks_.lower_bound(~reinterpret_cast<uintptr_t>(address));
}

void SlabMap::add(Slab& slab) noexcept {
  const auto begin = reinterpret_cast<uintptr_t>(slab.pointer), end = begin + slab.capacity;
  for (uintptr_t seen = lowest_; begin < seen && !lowest_.compare_exchange_weak(seen, begin);) {
  }
  for (uintptr_t seen = highest_; end > seen && !highest_.compare_exchange_weak(seen, end);) {
  }
  const base::Lock lock(mutex_);
  slabs_.insert(slab);
}

void SlabMap::remove(Slab& slab) noexcept {
  const base::Lock lock(mutex_);
  slabs_.erase(slab);
}

bool SlabMap::overlaps(const void* pointer, size_t bytes) {
  const base::Lock lock(mutex_);
  const Slab* slab = first_ending_after(pointer);
  return slab && slab->pointer < static_cast<const char*>(pointer) + bytes;
}

}  // namespace rill::core
