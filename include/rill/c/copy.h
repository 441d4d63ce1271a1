/** @file
 * Copies and fills. */
#ifndef RILL_C_COPY_H
#define RILL_C_COPY_H

#include <rill/c/memory.h>

#ifdef __cplusplus
extern "C" {
#endif

/** `layers` of `rows` of `row_bytes`. If any of these is 0, nothing is copied. */
typedef struct rill_copy_shape {
  uint32_t size;           /**< of this struct */
  size_t row_bytes;        /**< the length of a row */
  size_t rows;             /**< in a layer */
  size_t layers;           /**< how many there are */
  size_t to_pitch;         /**< bytes between the starts of two rows. 0: `row_bytes` */
  size_t from_pitch;       /**< likewise */
  size_t to_layer_pitch;   /**< likewise for layers. 0: `rows` times the pitch */
  size_t from_layer_pitch; /**< likewise */
} rill_copy_shape;

/** When a copy reads and writes host memory. */
typedef enum rill_host_access {
  /** As with cudaMemcpyAsync. A pageable source has been read when the call returns, and a copy
   * into pageable memory blocks. Pinned memory is read and written in stream order. With a
   * `release`, or under capture, this means ::RILL_HOST_IN_ORDER. */
  RILL_HOST_DEFAULT = 0,
  /** In stream order, mostly after the call has returned. The caller keeps pageable memory until
   * the copy has finished, or as long as the capturing graph, unless it gives a `release`. */
  RILL_HOST_IN_ORDER = 1,
  /** The same, but no queued work writes the source. So rill may read the source during the call,
   * which is faster. */
  RILL_HOST_SOURCE_IS_FINAL = 2,
  /** The source is pageable or pinned memory, and has been read when the call returns. The call
   * first waits for rill's queued copies and fills that write the source, but not for kernels or
   * host functions. Under capture, every replay writes the same bytes. */
  RILL_HOST_SNAPSHOT = 3
} rill_host_access;

/** For a copy. */
typedef struct rill_copy_options {
  uint32_t size; /**< of this struct */
  /** The copy has finished on return. After a timeout rill no longer touches pageable memory, and
   * what `to` holds is undefined. */
  uint32_t blocking;
  rill_host_access host_access; /**< when host memory is read and written */
  const rill_copy_shape* shape; /**< for a 2D or 3D copy. NULL: all of the source */
  /** Called once rill no longer needs the memory, as in rill_stream_keep_alive. */
  rill_callback release;
  void* user; /**< for the callbacks */
  /** For a blocking copy, and for pageable memory when the stream's queue is full. */
  const rill_wait_options* wait;
} rill_copy_options;

/** Copies `from` to the start of `to`, in stream order. The two must not overlap. If there is
 * device memory, some must be on the stream's device. A copy of pageable memory that fails may
 * have written part of `to`.
 * @blocks On a full queue; as a wait if it is `blocking`, or as ::rill_host_access says.
 * @threads Any.
 * @capture Captured, but a blocking copy is an error. */
RILL_API rill_status rill_stream_copy(rill_stream* stream, const rill_span* to,
                                      const rill_span* from, const rill_copy_options* options);

/** Short for rill_stream_copy with ::RILL_HOST_SNAPSHOT, `shape` and `wait`.
 * @blocks On a full queue; as a wait for queued writes to `from`.
 * @threads Any.
 * @capture Captured. */
static inline rill_status rill_stream_copy_snapshot(rill_stream* stream, const rill_span* to,
                                                    const rill_span* from,
                                                    const rill_copy_shape* shape,
                                                    const rill_wait_options* wait) {
  /* NOLINTBEGIN(modernize-use-nullptr): this is C */
  const rill_copy_options options = {sizeof options, 0,   RILL_HOST_SNAPSHOT, shape, NULL,
                                     NULL,           wait};
  /* NOLINTEND(modernize-use-nullptr) */
  return rill_stream_copy(stream, to, from, &options);
}

/** The rows of a 2D fill. */
typedef struct rill_fill_shape {
  uint32_t size;    /**< of this struct */
  size_t row_bytes; /**< the length of a row */
  size_t rows;      /**< how many there are */
  size_t pitch;     /**< bytes between the starts of two rows. 0: `row_bytes` */
} rill_fill_shape;

/** Repeats a pattern of 1, 2 or a multiple of 4 bytes, up to 64, over device or pinned memory.
 * A NULL `shape` means all of `to`.
 * @blocks On a full queue. @threads Any. @capture Captured. */
RILL_API rill_status rill_stream_fill(rill_stream* stream, const rill_span* to, const void* pattern,
                                      size_t pattern_bytes, const rill_fill_shape* shape);

/** One axis of an array. */
typedef struct rill_axis {
  size_t size;      /**< in elements */
  ptrdiff_t stride; /**< bytes from one element to the next. It may be negative */
} rill_axis;

/** An array with any strides, as Python and Fortran have them. */
typedef struct rill_array {
  rill_span first;       /**< its first element, and no more */
  const rill_axis* axes; /**< in C's order: the last index varies fastest */
  size_t rank;           /**< how many `axes` there are */
} rill_array;

/** Copies the elements in their order, between two arrays that have equally many. The two may
 * overlap. Rows and layers with gaps are one rill_stream_copy, and the host reorders whatever else
 * it can reach. A transposed or reversed copy within the device takes many. The options have no
 * `shape` and no `release`. After a failure, a part of the copy may be queued.
 * @blocks As rill_stream_copy. @threads Any. @capture As rill_stream_copy. */
RILL_API rill_status rill_stream_copy_array(rill_stream* stream, const rill_array* to,
                                            const rill_array* from,
                                            const rill_copy_options* options);

/** Sets each element to `value`, which is a pattern as for rill_stream_fill.
 * @blocks On a full queue. @threads Any. @capture Captured. */
RILL_API rill_status rill_stream_fill_array(rill_stream* stream, const rill_array* to,
                                            const void* value);

#ifdef __cplusplus
}
#endif

#endif
