/** @file
 * Streams and events. */
#ifndef RILL_C_STREAM_H
#define RILL_C_STREAM_H

#include <rill/c/base.h>

#ifdef __cplusplus
extern "C" {
#endif

/** How a stream is ordered with its context's null stream. */
typedef enum rill_ordering {
  /** Not at all: a non-blocking stream. */
  RILL_ORDERING_NONE = 0,
  /** Both ways, for all work: a blocking stream, as cudaStreamCreate makes. */
  RILL_ORDERING_LEGACY = 1,
  /** As the vendor has it. A stream that rill did not create reports this, since rill does not know
   * its flags. For a new stream it means a blocking one. */
  RILL_ORDERING_VENDOR = 2,
  /** Both ways, but only for rill's own calls and for raw calls during a loan. It has a constant
   * cost up to HIP 6.0, where each call on a blocking stream searches all streams. */
  RILL_ORDERING_LEGACY_EXCEPT_RAW_CALLS = 3
} rill_ordering;

/** For a new stream. */
typedef struct rill_stream_options {
  uint32_t size;          /**< of this struct */
  rill_ordering ordering; /**< with the null stream */
  const char* name;       /**< for errors and traces; copied */
  int32_t priority;       /**< higher runs sooner; clamped to the device's range */
} rill_stream_options;

/** Describes a stream. */
typedef struct rill_stream_info {
  uint32_t size;          /**< of this struct */
  rill_ordering ordering; /**< with the null stream */
  rill_context* context;  /**< that it belongs to */
  const char* name;       /**< lasts as long as the stream */
  int32_t priority;       /**< as asked for */
} rill_stream_info;

/** Creates a stream, by default a non-blocking one.
 * @blocks Possibly, in the driver. @threads Any. @capture Legal. */
RILL_API rill_status rill_stream_create(rill_context* context, const rill_stream_options* options,
                                        rill_stream** stream);

/** Wraps a CUstream or hipStream_t of the program's. `native` must outlive the new handle. Of
 * the options, only the name applies.
 * @blocks No. @threads Any. @capture Legal. */
RILL_API rill_status rill_stream_borrow(rill_context* context, void* native,
                                        const rill_stream_options* options, rill_stream** stream);

/** Like rill_stream_borrow, but rill destroys `native`.
 * @blocks No. @threads Any. @capture Legal. */
RILL_API rill_status rill_stream_adopt(rill_context* context, void* native,
                                       const rill_stream_options* options, rill_stream** stream);

/** Gives up the handle. Queued work still runs.
 * @blocks No.
 * @threads One at a time.
 * @capture Legal. A capture that began on this stream is discarded. */
RILL_API void rill_stream_destroy(rill_stream* stream);

/** The vendor's null stream. The context owns the handle, and destroying it does nothing.
 * @blocks No. @threads Any. @capture Legal. */
RILL_API rill_status rill_context_null_stream(rill_context* context, rill_stream** stream);

/** The vendor's per-thread stream. The handle stands for the stream of whichever thread uses it.
 * The context owns it, and destroying it does nothing.
 * @blocks No. @threads Any. @capture Legal. */
RILL_API rill_status rill_context_per_thread_stream(rill_context* context, rill_stream** stream);

/** Describes a stream.
 * @blocks No. @threads Any. @capture Legal. */
RILL_API rill_status rill_stream_describe(rill_stream* stream, rill_stream_info* info);

/** The CUstream or hipStream_t, to keep. From then on rill asks the driver about captures.
 * @blocks No. @threads Any. @capture Legal. */
RILL_API rill_status rill_stream_native(rill_stream* stream, void** native);

/** Gives the native handle until the loan ends. rill orders and tracks what is submitted
 * meanwhile as one operation. Waits also cover what a borrower that kept the handle submits
 * later. Do not begin a capture through it.
 * @blocks No.
 * @threads Any; end it on the same one.
 * @capture What is submitted meanwhile is captured. */
RILL_API rill_status rill_stream_begin_loan(rill_stream* stream, void** native);

/** Ends the latest loan of the stream.
 * @blocks No. @threads The one that began it. @capture Legal. */
RILL_API void rill_stream_end_loan(rill_stream* stream);

/** Records a pooled, untimed event behind the work so far.
 * @blocks On a full queue. @threads Any. @capture Captured. */
RILL_API rill_status rill_stream_record(rill_stream* stream, rill_event** event);

/** Later work on `stream` follows the event's latest record, on any device of the same backend.
 * Waiting for a captured event joins its capture.
 * @blocks On a full queue.
 * @threads Any.
 * @capture It forks or joins. Unfinished work from outside is an error. */
RILL_API rill_status rill_stream_wait_event(rill_stream* stream, rill_event* event);

/** Later work on `stream` follows the work so far on `other`.
 * @blocks On a full queue.
 * @threads Any.
 * @capture It forks or joins. Unfinished work from outside is an error. */
RILL_API rill_status rill_stream_wait_stream(rill_stream* stream, rill_stream* other);

/** Whether the work so far has finished.
 * @blocks No. @threads Any. @capture An error. */
RILL_API rill_status rill_stream_ready(rill_stream* stream, int* ready);

/** Waits for the work so far.
 * @blocks Yes, as a wait. @threads Any. @capture An error. */
RILL_API rill_status rill_stream_synchronize(rill_stream* stream, const rill_wait_options* wait);

/** Runs `function` in stream order on a driver thread, and in every replay if captured. It must
 * not call the vendor's API; rill refuses calls from it and defers its destroy calls.
 * `release`, if not NULL, runs once when `user` is no longer needed, inside a later call into
 * rill.
 * @blocks On a full queue. @threads Any. @capture Captured. */
RILL_API rill_status rill_stream_call(rill_stream* stream, rill_callback function,
                                      rill_callback release, void* user);

/** Calls `release` once the stream has passed this point, or once the capturing graph is gone:
 * in the first call that learns of it, on any thread, and at the latest in a wait that covers
 * it.
 * @blocks No. @threads Any. @capture The graph keeps the object. */
RILL_API rill_status rill_stream_keep_alive(rill_stream* stream, rill_callback release, void* user);

/** Begins a named span of the stream's work, for RILL_TRACE, NVTX and ROCTX. Ranges nest.
 * @blocks No. @threads Any; end it on the same one. @capture Legal, with no span in the trace. */
RILL_API rill_status rill_stream_begin_range(rill_stream* stream, const char* name);

/** Ends the stream's innermost range.
 * @blocks No. @threads The one that began it. @capture Legal. */
RILL_API void rill_stream_end_range(rill_stream* stream);

/** Begins a named span of host code on the calling thread, for the same tools.
 * @blocks No. @threads Any; end it on the same one. @capture Legal. */
RILL_API rill_status rill_begin_host_range(const char* name);

/** Ends the thread's innermost range.
 * @blocks No. @threads The one that began it. @capture Legal. */
RILL_API void rill_end_host_range(void);

/** For a new event. */
typedef struct rill_event_options {
  uint32_t size;  /**< of this struct */
  uint32_t timed; /**< for rill_event_elapsed. A timed record costs several times more */
} rill_event_options;

/** Describes an event. */
typedef struct rill_event_info {
  uint32_t size;         /**< of this struct */
  uint32_t timed;        /**< whether it can be timed */
  rill_context* context; /**< that it belongs to */
} rill_event_info;

/** Creates an event, by default an untimed one.
 * @blocks No. @threads Any. @capture Legal. */
RILL_API rill_status rill_event_create(rill_context* context, const rill_event_options* options,
                                       rill_event** event);

/** Wraps a CUevent or hipEvent_t of the program's. `native` must outlive the new handle. `timed`
 * says how it was made.
 * @blocks No. @threads Any. @capture Legal. */
RILL_API rill_status rill_event_borrow(rill_context* context, void* native,
                                       const rill_event_options* options, rill_event** event);

/** Gives up the handle. Earlier waits and continuations are not affected.
 * @blocks No. @threads One at a time. @capture Legal. */
RILL_API void rill_event_destroy(rill_event* event);

/** Describes an event.
 * @blocks No. @threads Any. @capture Legal. */
RILL_API rill_status rill_event_describe(rill_event* event, rill_event_info* info);

/** The CUevent or hipEvent_t. From then on every query asks the driver.
 * @blocks No. @threads One at a time. @capture On HIP, export it before a captured record. */
RILL_API rill_status rill_event_native(rill_event* event, void** native);

/** Moves the event behind the stream's work so far. Earlier waits and continuations keep the
 * earlier record.
 * @blocks On a full queue. @threads One at a time. @capture Captured. */
RILL_API rill_status rill_event_record(rill_event* event, rill_stream* stream);

/** Whether the work before its latest record has finished. An event that was never recorded is
 * ready.
 * @blocks No. @threads Any. @capture An error for an event that was recorded in it. */
RILL_API rill_status rill_event_ready(rill_event* event, int* ready);

/** Waits until the event is ready.
 * @blocks Yes, as a wait. @threads Any. @capture An error for an event that was recorded in it. */
RILL_API rill_status rill_event_synchronize(rill_event* event, const rill_wait_options* wait);

/** Waits until the event is ready, or until `*flag` is not 0. A kernel before the record may set
 * that flag, in pinned memory, after a __threadfence_system. The host sees the flag some
 * microseconds before the event. What kernels have printed may come out only at a later wait.
 * @blocks Yes, as a wait. @threads Any. @capture An error for an event that was recorded in it. */
RILL_API rill_status rill_event_synchronize_until(rill_event* event, const uint32_t* flag,
                                                  const rill_wait_options* wait);

/** Waits until one of the events is ready, and gives the lowest such index.
 * @blocks Yes, as a wait. @threads Any. @capture An error for an event that was recorded in it. */
RILL_API rill_status rill_event_wait_any(rill_event* const* events, size_t count,
                                         const rill_wait_options* wait, size_t* index);

/** The device's time between two records. Both events must be timed, of one context, and
 * finished.
 * @blocks No. @threads Any. @capture An error for an event that was recorded in it. */
RILL_API rill_status rill_event_elapsed(rill_event* start, rill_event* stop, int64_t* nanoseconds);

#ifdef __cplusplus
}
#endif

#endif
