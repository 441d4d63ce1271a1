/** @file
 * Tells the checker what rill cannot see. With RILL_CHECK off, these calls do nothing. */
#ifndef RILL_C_CHECK_H
#define RILL_C_CHECK_H

#include <rill/c/kernel.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Whether declarations count: RILL_CHECK is on, or the program has ThreadSanitizer.
 * @blocks No. @threads Any. @capture Legal. */
RILL_API int rill_is_checking(void);

/** What some work does to memory, for the checker. */
typedef enum rill_access {
  RILL_ACCESS_UNKNOWN = 0, /**< only a use after a drop is checked */
  RILL_ACCESS_READ = 1,    /**< and not written */
  RILL_ACCESS_WRITE = 2,   /**< and perhaps read */
  RILL_ACCESS_ATOMIC = 3   /**< only by atomic operations, which do not race with each other */
} rill_access;

/** `layers` of `rows` of `row_bytes`. If any of these is 0, it is empty. */
typedef struct rill_region {
  const void* data;   /**< the first byte */
  rill_access access; /**< read or written */
  size_t row_bytes;   /**< the length of a row */
  size_t rows;        /**< in a layer */
  size_t layers;      /**< how many there are */
  size_t pitch;       /**< bytes between the starts of two rows. 0: `row_bytes` */
  size_t layer_pitch; /**< likewise for layers. 0: `rows` times the pitch */
} rill_region;

/** Work that rill cannot see into makes these accesses, at this place in the stream.
 * @blocks No. @threads Any. @capture It is checked at each launch of the graph. */
RILL_API rill_status rill_declare_access(rill_stream* stream, const rill_region* regions,
                                         size_t count);

/** The calling thread's next launch, which is on `stream`, makes exactly these accesses, in
 * place of those that rill would infer from its arguments.
 * @blocks No. @threads Any. @capture It is checked at each launch of the graph. */
RILL_API rill_status rill_declare_launch(rill_stream* stream, const rill_region* regions,
                                         size_t count);

/** The host makes these accesses now. In a host function it does nothing: declare those on its
 * stream.
 * @blocks No. @threads Any. @capture Legal. */
RILL_API rill_status rill_declare_host_access(const rill_region* regions, size_t count);

/** Raw calls have made the later work of `later` follow the work so far of `earlier`.
 * @blocks No. @threads Any. @capture It is an edge of the graph. */
RILL_API rill_status rill_declare_order(rill_stream* later, rill_stream* earlier);

/** The host knows, from a raw call, that the stream's work so far has finished.
 * @blocks No. @threads Any. @capture Legal. */
RILL_API rill_status rill_declare_stream_synchronized(rill_stream* stream);

/** The host knows, from a raw call, that the context's work so far has finished.
 * @blocks No. @threads Any. @capture Legal. */
RILL_API rill_status rill_declare_context_synchronized(rill_context* context);

/** Returns how many reports there have been, and forgets them: the same places are reported
 * again, and the exit status is the program's own.
 * @blocks No. @threads Any. @capture Legal. */
RILL_API size_t rill_clear_reports(void);

#ifdef __cplusplus
}
#endif

#endif
