// Entry points for buffers, raw allocations and scratch.
#include "src/api/entry.hpp"
#include "src/check/check.hpp"
#include "src/memory/buffer.hpp"
#include "src/memory/idle.hpp"
#include "src/memory/naming.hpp"
#include "src/memory/scratch.hpp"

using namespace rill::core;

namespace {

void after_release(Context& context) noexcept {
  if (!context.pool->enabled) [[unlikely]]
    free_if_unpooled(context, std::chrono::milliseconds(10));
}

/// `owner` is a stream or a context.
template <class Owner, class Take>
Block& allocate(Owner& owner, Take take) {
  if (!checker::is_on()) [[likely]]
    return take();
  if constexpr (std::is_same_v<Owner, Stream>)
    return checker::allocate(owner.context, &owner, take);
  else
    return checker::allocate(owner, nullptr, take);
}

template <class Owner>
Block& new_buffer(Owner& owner, size_t bytes, size_t alignment, rill_memory_kind kind) {
  return allocate(owner, [&]() -> Block& { return create_buffer(owner, bytes, alignment, kind); });
}

void before_release(const Block& block) noexcept {
  checker::observe([&block] {
    if (block.bytes != 0) checker::dropped(checker::find_allocation(block.data));
  });
}

void free_pointer(Context& context, Stream* stream, void* pointer) {
  std::shared_ptr<checker::Allocation> checked;
  checker::observe([&] {
    if (stream) checker::declared_use(*stream, pointer);
    checked = checker::find_allocation(pointer);
  });
  free_raw(context, stream, pointer);
  checker::observe([&] { checker::dropped(checked); });
  after_release(context);
}

}  // namespace

rill_status rill_buffer_create(rill_context* context, rill_stream* stream, size_t bytes,
                               rill_memory_kind kind, rill_buffer** buffer) {
  return entry("create buffer", [&] {
    rill_buffer*& result = required(buffer);
    if (!stream && !context)
      fail(RILL_ERROR_INVALID_HANDLE, "the stream or context is empty or was moved from");
    if (stream && context && context != &RILL_STREAM(stream).context)
      fail(RILL_ERROR_WRONG_DEVICE, "the stream belongs to {}, not to {}",
           RILL_STREAM(stream).context.id(), RILL_CONTEXT(context).id());
    result = stream ? &new_buffer(RILL_STREAM(stream), bytes, 0, kind)
                    : &new_buffer(RILL_CONTEXT(context), bytes, 0, kind);
  });
}

void rill_buffer_destroy(rill_buffer* buffer) {
  const rill::base::tsan::Hidden hidden;
  if (!may_destroy(buffer)) return;
  auto& block = static_cast<Block&>(*buffer);
  auto& context = *static_cast<Context*>(buffer_span(block).context);
  before_release(block);
  drop_buffer(block);
  after_release(context);
}

rill_status rill_buffer_span(rill_buffer* buffer, rill_span* span) {
  return accessor("buffer address",
                  [&] { required(span) = buffer_span(object<Block>(buffer, "buffer")); });
}

rill_status rill_buffer_use_on(rill_buffer* buffer, rill_stream* stream) {
  return entry("use buffer", [&] {
    Stream& user = resolve(RILL_STREAM(stream));
    Block& block = object<Block>(buffer, "buffer");
    if (!block.slab) return;
    declare_use(user, block);
    checker::observe([&] { checker::declared_use(user, block.data); });
  });
}

rill_status rill_stream_use(rill_stream* stream, const rill_span* span) {
  return entry("use memory", [&] {
    Stream& user = resolve(RILL_STREAM(stream));
    if (required(span, "span").bytes == 0) return;
    declare_use(user, *span);
    checker::observe([&] { checker::declared_use(user, span->data); });
  });
}

rill_status rill_stream_allocate(rill_stream* stream, size_t bytes, size_t alignment,
                                 rill_memory_kind kind, void** pointer) {
  return entry("allocate", [&] {
    void*& result = required(pointer);
    result = to_raw(new_buffer(RILL_STREAM(stream), bytes, alignment, kind));
  });
}

rill_status rill_stream_free(rill_stream* handle, void* pointer) {
  if (abandoned()) return RILL_OK;
  return entry("free", [&] {
    Stream& stream = RILL_STREAM(handle);
    free_pointer(stream.context, &stream, pointer);
  });
}

rill_status rill_context_allocate(rill_context* context, size_t bytes, size_t alignment,
                                  rill_memory_kind kind, void** pointer) {
  return entry("allocate", [&] {
    void*& result = required(pointer);
    result = to_raw(new_buffer(RILL_CONTEXT(context), bytes, alignment, kind));
  });
}

// Legal in a host function, as destroying a buffer is: a closure may own a container.
rill_status rill_context_free(rill_context* handle, void* pointer) {
  if (abandoned()) return RILL_OK;
  return accessor("free", [&] { free_pointer(RILL_CONTEXT(handle), nullptr, pointer); });
}

rill_status rill_scratch_create(rill_stream* stream, size_t bytes, size_t alignment,
                                rill_memory_kind kind, rill_scratch** scratch) {
  return entry("scratch", [&] {
    rill_scratch*& result = required(scratch);
    if (kind == RILL_MEMORY_DEVICE && (alignment == 0 || alignment == kGrain) && !checker::is_on())
        [[likely]] {
      result = take_device_scratch(resolve(RILL_STREAM(stream)), bytes);
      return;
    }
    const bool pinned = kind == RILL_MEMORY_PINNED;
    if (!pinned && kind != RILL_MEMORY_DEVICE)
      fail(RILL_ERROR_INVALID_ARGUMENT, "scratch is device or pinned memory");
    const Request request{.use = pinned ? Use::pinned_scratch : Use::scratch,
                          .bytes = bytes,
                          .alignment = alignment ? alignment : kGrain,
                          .idle = pinned};
    Stream& owner = RILL_STREAM(stream);
    result = &allocate(owner, [&]() -> Block& { return *take_scratch(owner, request).release(); });
  });
}

void rill_scratch_destroy(rill_scratch* scratch) {
  const rill::base::tsan::Hidden hidden;
  if (!may_destroy(scratch)) return;
  auto& block = static_cast<Block&>(*scratch);
  Context& context = block.slab->context;
  before_release(block);
  release_scratch(block);
  after_release(context);
}

rill_status rill_scratch_span(rill_scratch* scratch, rill_stream* stream, rill_span* span) {
  return entry("scratch address", [&] {
    required(span) = scratch_span(object<Block>(scratch, "scratch"), static_cast<Stream*>(stream));
  });
}

rill_status rill_scratch_use_on(rill_scratch* scratch, rill_stream* stream) {
  return entry("use scratch", [&] {
    auto& block = object<Block>(scratch, "scratch");
    use_scratch_on(block, RILL_STREAM(stream));
    checker::observe([&] { checker::declared_use_of_scratch(RILL_STREAM(stream), block); });
  });
}
