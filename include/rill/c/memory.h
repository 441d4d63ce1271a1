/** @file
 * The pool, and the buffers and scratch that come from it. */
#ifndef RILL_C_MEMORY_H
#define RILL_C_MEMORY_H

#include <rill/c/base.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Where memory is, and who can reach it. */
typedef enum rill_memory_kind {
  RILL_MEMORY_UNKNOWN = 0, /**< in a span: rill asks the driver */
  RILL_MEMORY_DEVICE = 1,  /**< for the device alone */
  RILL_MEMORY_PINNED = 2,  /**< host memory that the device can reach */
  RILL_MEMORY_MANAGED = 3, /**< it moves to whichever side uses it */
  RILL_MEMORY_ORDINARY = 4 /**< pageable host memory */
} rill_memory_kind;

/** Some bytes of memory. For a raw pointer, give `data` and `bytes` and leave the rest zero. */
typedef struct rill_span {
  void* data;            /**< the first byte */
  size_t bytes;          /**< how many there are */
  rill_memory_kind kind; /**< saves a question to the driver */
  rill_context* context; /**< where device or pinned memory came from */
} rill_span;

/** Allocates device, pinned or managed memory. When memory runs out, any call that allocates
 * trims, which blocks, and tries again.
 *
 * With a NULL `stream` this replaces cudaMalloc. No work is using the memory. As after cudaFree, it
 * is reused only after all the work that the device had when the buffer was destroyed.
 *
 * With a stream this replaces cudaMallocAsync, and `context` may be NULL. Device memory may still
 * have its last owner's work queued on that stream, and the stream can use it again as soon as
 * the buffer is destroyed. The buffer may outlive the stream.
 * @blocks When memory is short, and when the pool would grow beside unused memory.
 * @threads Any.
 * @capture The graph keeps the memory. */
RILL_API rill_status rill_buffer_create(rill_context* context, rill_stream* stream, size_t bytes,
                                        rill_memory_kind kind, rill_buffer** buffer);

/** Gives the memory back to the pool. A graph keeps the memory if its captured calls named it,
 * or if the buffer was created or destroyed during the capture: on one of its streams, or for a
 * buffer with no stream on its thread.
 * @blocks No. @threads One at a time. @capture The graph keeps the memory. */
RILL_API void rill_buffer_destroy(rill_buffer* buffer);

/** The buffer's memory.
 * @blocks No. @threads Any. @capture Legal. */
RILL_API rill_status rill_buffer_span(rill_buffer* buffer, rill_span* span);

/** Declares use on another stream: its later work follows the allocation, though not what was
 * written since, and the memory is reused only after its work. If the stream is capturing, the
 * graph keeps the memory. Copies, fills and launches declare their own use.
 * @blocks On a full queue. @threads Any. @capture The graph keeps the memory. */
RILL_API rill_status rill_buffer_use_on(rill_buffer* buffer, rill_stream* stream);

/** Like rill_buffer_use_on, for whichever buffer or allocation the span is part of. Other memory
 * is ignored.
 * @blocks On a full queue. @threads Any. @capture The graph keeps the memory. */
RILL_API rill_status rill_stream_use(rill_stream* stream, const rill_span* span);

/** Like rill_buffer_create with a stream, by a raw pointer. `alignment` is a power of two, or 0 for
 * the default. No bytes give NULL.
 * @blocks When memory is short, and when the pool would grow beside unused memory.
 * @threads Any.
 * @capture The graph keeps the memory. */
RILL_API rill_status rill_stream_allocate(rill_stream* stream, size_t bytes, size_t alignment,
                                          rill_memory_kind kind, void** pointer);

/** Frees a pointer from rill_stream_allocate or rill_context_allocate. The stream counts as a
 * user of it. NULL does nothing, and any other pointer is refused.
 * @blocks No. @threads Any. @capture The graph keeps the memory. */
RILL_API rill_status rill_stream_free(rill_stream* stream, void* pointer);

/** Like rill_buffer_create with no stream, by a raw pointer. `alignment` is a power of two, or 0
 * for the default. No bytes give NULL.
 * @blocks When memory is short. @threads Any. @capture The graph keeps the memory. */
RILL_API rill_status rill_context_allocate(rill_context* context, size_t bytes, size_t alignment,
                                           rill_memory_kind kind, void** pointer);

/** Like rill_stream_free, with no stream.
 * @blocks No. @threads Any. @capture The graph keeps the memory. */
RILL_API rill_status rill_context_free(rill_context* context, void* pointer);

/** A source of slabs. Its functions are called on any thread, with the context current and the
 * capture mode relaxed. They must not allocate that kind of memory from rill. */
typedef struct rill_upstream {
  uint32_t size; /**< of this struct */
  /** Memory that no work is using, aligned to 256 bytes. NULL if there is none. */
  void* (*allocate)(size_t bytes, void* user);
  /** No work that rill knows of is using it. */
  void (*deallocate)(void* pointer, size_t bytes, void* user);
  /** Optional. Called once it has been replaced and has all its slabs back. */
  rill_callback release;
  void* user; /**< for the callbacks */
} rill_upstream;

/** Later slabs of that kind come from `upstream`, or with NULL from the driver again. Earlier
 * ones go back to where they came from.
 * @blocks No. @threads Any. @capture Legal. */
RILL_API rill_status rill_context_set_upstream(rill_context* context, rill_memory_kind kind,
                                               const rill_upstream* upstream);

/** Where managed memory is to go. */
typedef enum rill_location {
  RILL_LOCATION_DEVICE = 0, /**< the stream's device */
  RILL_LOCATION_HOST = 1    /**< the host */
} rill_location;

/** Moves managed memory to the stream's device or to the host, in stream order. It is only a
 * hint.
 * @blocks On a full queue. @threads Any. @capture It is left out. */
RILL_API rill_status rill_stream_prefetch(rill_stream* stream, const rill_span* span,
                                          rill_location to);

/** How managed memory will be used. */
typedef enum rill_advice {
  RILL_ADVICE_NONE = 0,              /**< takes the others back */
  RILL_ADVICE_READ_MOSTLY = 1,       /**< each reader may keep a copy */
  RILL_ADVICE_PREFER_DEVICE = 2,     /**< it should stay on the context's device */
  RILL_ADVICE_PREFER_HOST = 3,       /**< it should stay on the host */
  RILL_ADVICE_ACCESSED_BY_DEVICE = 4 /**< the device should reach it without moving it */
} rill_advice;

/** A hint about the pages of managed memory that the span touches. It ends with their buffer.
 * @blocks Possibly, in the driver. @threads Any. @capture Legal. */
RILL_API rill_status rill_context_advise(rill_context* context, const rill_span* span,
                                         rill_advice advice);

/** Pins pageable memory of the program's, so that copies reach it without staging.
 * @blocks Possibly, in the driver. @threads Any. @capture Legal. */
RILL_API rill_status rill_pin_create(rill_context* context, void* pointer, size_t bytes,
                                     rill_pin** pin);

/** Unpins the memory, which may then be freed. Unlike the other destroy calls, this blocks. No
 * graph that uses the memory may run afterwards. Not in a host function.
 * @blocks Yes, for the work so far on every stream that rill knows.
 * @threads One at a time.
 * @capture Legal. */
RILL_API void rill_pin_destroy(rill_pin* pin);

/** Names some device memory to another process on the same machine. It is plain bytes. Do not use
 * cudaIpcGetMemHandle on a buffer: that handle opens at the start of the buffer's slab. */
typedef struct rill_ipc_handle {
  uint8_t native[64]; /**< the vendor's handle of the whole allocation */
  char backend[32];   /**< "cuda" */
  uint64_t process;   /**< tells the exporting process from all others */
  uint64_t address;   /**< in that process */
  uint64_t offset;    /**< in the allocation */
  uint64_t bytes;     /**< how many are shared */
} rill_ipc_handle;

/** Gives a handle for device memory of the context. Keep the memory until every process that has
 * opened the handle has closed it. Such a process can also reach the rest of the memory's slab.
 * @blocks Possibly, in the driver. @threads Any. @capture Legal. */
RILL_API rill_status rill_export_memory(rill_context* context, const rill_span* span,
                                        rill_ipc_handle* handle);

/** Opens a handle, in any process, and gives its memory in `span`. rill does not order the two
 * processes' work.
 * @blocks Possibly, in the driver. @threads Any. @capture Legal. */
RILL_API rill_status rill_import_memory(rill_context* context, const rill_ipc_handle* handle,
                                        rill_span* span, rill_imported_memory** import);

/** Closes the memory. Like rill_pin_destroy, this blocks. Not in a host function.
 * @blocks Yes, for the work so far on every stream that rill knows.
 * @threads One at a time.
 * @capture Legal. */
RILL_API void rill_imported_memory_destroy(rill_imported_memory* import);

/** What kind of memory a pointer is to.
 * @blocks No. @threads Any. @capture Legal. */
RILL_API rill_status rill_context_memory_kind(rill_context* context, const void* pointer,
                                              rill_memory_kind* kind);

/** Takes temporary device or pinned memory for work on `stream`. `alignment` is a power of two,
 * or 0 for 256. When memory runs out this trims, which blocks, and tries again.
 * @blocks When memory is short.
 * @threads Any.
 * @capture The block belongs to the graph, whoever began the capture. */
RILL_API rill_status rill_scratch_create(rill_stream* stream, size_t bytes, size_t alignment,
                                         rill_memory_kind kind, rill_scratch** scratch);

/** Releases the block in stream order, so work that was already submitted may go on using it.
 * @blocks No. @threads One at a time. @capture Legal. */
RILL_API void rill_scratch_destroy(rill_scratch* scratch);

/** The address, for work that is about to go on `stream` (NULL: the scratch's own). Fails if a
 * capture has begun or ended since the block was taken. Do not keep the address across either.
 * @blocks No. @threads One at a time. @capture An error across its start or end. */
RILL_API rill_status rill_scratch_span(rill_scratch* scratch, rill_stream* stream, rill_span* span);

/** Declares use on a second stream, and makes that one wait for the work so far on the first.
 * @blocks On a full queue.
 * @threads One at a time.
 * @capture It forks. Scratch from outside it is an error. */
RILL_API rill_status rill_scratch_use_on(rill_scratch* scratch, rill_stream* stream);

#ifdef __cplusplus
}
#endif

#endif
