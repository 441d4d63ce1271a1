/** @file
 * Host code that runs when device work has finished, or while a thread waits for it. */
#ifndef RILL_C_COMPLETION_H
#define RILL_C_COMPLETION_H

#include <rill/c/base.h>

#ifdef __cplusplus
extern "C" {
#endif

/** For a new queue. */
typedef struct rill_completion_queue_options {
  uint32_t size;       /**< of this struct */
  uint32_t background; /**< rill's own thread polls too, and sleeps when nothing is pending */
  /** While work is being submitted, polls may put off asking the driver, to batch the questions.
   * This bounds the delay that adds. 0: 100 us. Negative: always ask. */
  int64_t max_delay_ns;
  /** If not NULL, called on any thread once the queue is destroyed and its last continuation has
   * run. It is not called if the creation fails. */
  rill_callback release;
  void* user; /**< for `release` */
} rill_completion_queue_options;

/** Runs when some work has ended. `error` is NULL if the work finished. */
typedef void (*rill_continuation)(const rill_error* error, void* user);

/** Creates a queue. One queue serves streams of any context.
 * @blocks No. @threads Any. @capture Legal. */
RILL_API rill_status rill_completion_queue_create(const rill_completion_queue_options* options,
                                                  rill_completion_queue** queue);

/** Gives up the handle. Pending continuations move to rill's background thread, and still run
 * exactly once. A poll of the program's must not be in progress.
 * @blocks No. @threads One at a time. @capture Legal. */
RILL_API void rill_completion_queue_destroy(rill_completion_queue* queue);

/** Runs `function` after the stream's work so far: exactly once, inside a poll, and in stream
 * order. It may call rill and the vendor's API.
 * @blocks On a full queue. @threads Any. @capture An error. */
RILL_API rill_status rill_completion_queue_after_stream(rill_completion_queue* queue,
                                                        rill_stream* stream,
                                                        rill_continuation function, void* user);

/** Like rill_completion_queue_after_stream, after the event's latest record.
 * @blocks On a full queue.
 * @threads Any.
 * @capture An error for an event that was recorded in it. */
RILL_API rill_status rill_completion_queue_after_event(rill_completion_queue* queue,
                                                       rill_event* event,
                                                       rill_continuation function, void* user);

/** A continuation with data of its own. rill copies it, so the caller need not allocate. */
typedef struct rill_closure {
  rill_continuation function; /**< gets the address of rill's copy of `data` */
  uint64_t data[4];           /**< anything that can be copied as bytes */
} rill_closure;

/** Like rill_completion_queue_after_stream, for a closure.
 * @blocks On a full queue. @threads Any. @capture An error. */
RILL_API rill_status rill_completion_queue_closure_after_stream(rill_completion_queue* queue,
                                                                rill_stream* stream,
                                                                const rill_closure* closure);

/** Like rill_completion_queue_after_event, for a closure.
 * @blocks On a full queue.
 * @threads Any.
 * @capture An error for an event that was recorded in it. */
RILL_API rill_status rill_completion_queue_closure_after_event(rill_completion_queue* queue,
                                                               rill_event* event,
                                                               const rill_closure* closure);

/** Runs the continuations that are due. `pending`, if not NULL, gets how many have yet to
 * finish.
 * @blocks No. @threads Any. @capture Legal. */
RILL_API rill_status rill_completion_queue_poll(rill_completion_queue* queue, size_t* pending);

/** How many continuations have yet to finish. It runs none.
 * @blocks No. @threads Any. @capture Legal. */
RILL_API rill_status rill_completion_queue_pending(rill_completion_queue* queue, size_t* pending);

/** A file descriptor, for an event loop, that is readable from when a continuation is due until
 * the next poll. rill's own thread watches the streams for it, and runs nothing. The queue owns
 * it: do not read or close it. Not for a queue with `background`.
 * @blocks No. @threads Any. @capture Legal. */
RILL_API rill_status rill_completion_queue_descriptor(rill_completion_queue* queue,
                                                      int* descriptor);

/** Polls until nothing is pending. Not from one of the queue's own continuations.
 * @blocks Yes, as a wait. @threads Any. @capture Legal. */
RILL_API rill_status rill_completion_queue_synchronize(rill_completion_queue* queue,
                                                       const rill_wait_options* wait);

/** For a new hook. */
typedef struct rill_progress_hook_options {
  uint32_t size;       /**< of this struct */
  uint32_t background; /**< also call it from rill's own thread, about every 100 us */
} rill_progress_hook_options;

/** A hook. It returns NULL, or what went wrong, which rill copies. A hook that has failed is not
 * called again. Until it is destroyed, every wait that would have called it gives
 * RILL_ERROR_CALLBACK. */
typedef const char* (*rill_progress_function)(void* user);

/** Every wait on the context keeps calling `function`, never from two threads at once and never
 * from inside itself. It may call rill.
 * @blocks No. @threads Any. @capture Legal. */
RILL_API rill_status rill_progress_hook_create(rill_context* context,
                                               rill_progress_function function, void* user,
                                               const rill_progress_hook_options* options,
                                               rill_progress_hook** hook);

/** Removes the hook.
 * @blocks While the hook is running on another thread. @threads One at a time. @capture Legal. */
RILL_API void rill_progress_hook_destroy(rill_progress_hook* hook);

#ifdef __cplusplus
}
#endif

#endif
