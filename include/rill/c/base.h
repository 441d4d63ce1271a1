/** @file
 * Handles, errors and waits: what the rest of the C API is made of. */
#ifndef RILL_C_BASE_H
#define RILL_C_BASE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Marks the functions that the library exports. */
#define RILL_API __attribute__((visibility("default")))

/** A device's primary context. It lasts as long as the process. */
typedef struct rill_context rill_context;
/** A queue of device work, which runs in the order in which it was submitted. */
typedef struct rill_stream rill_stream;
/** A point in a stream's work. */
typedef struct rill_event rill_event;
/** A block of the pool's memory, with its owner. */
typedef struct rill_buffer rill_buffer;
/** Loaded device code. */
typedef struct rill_module rill_module;
/** One kernel of a module, or of the program. */
typedef struct rill_kernel rill_kernel;
/** Keeps some of the program's own memory pinned. */
typedef struct rill_pin rill_pin;
/** Keeps another process's device memory open. */
typedef struct rill_imported_memory rill_imported_memory;
/** Temporary memory that is safe under graph capture. */
typedef struct rill_scratch rill_scratch;
/** Captured work, to replay. */
typedef struct rill_graph rill_graph;
/** Runs the steps of a loop as graphs when that is faster. */
typedef struct rill_loop rill_loop;
/** Runs host code when device work has finished. */
typedef struct rill_completion_queue rill_completion_queue;
/** A function that rill's waits keep calling. */
typedef struct rill_progress_hook rill_progress_hook;

/** A function of the program's, which gets the pointer that was given with it. */
typedef void (*rill_callback)(void* user);

/** What a call returns. Later releases may add values. */
typedef enum rill_status {
  RILL_OK = 0,                      /**< success */
  RILL_ERROR_INVALID_ARGUMENT = 1,  /**< an argument or a setting makes no sense */
  RILL_ERROR_INVALID_HANDLE = 2,    /**< empty or moved-from */
  RILL_ERROR_INVALID_STATE = 3,     /**< right arguments, wrong moment */
  RILL_ERROR_WRONG_DEVICE = 4,      /**< two objects belong to different devices */
  RILL_ERROR_OUT_OF_RANGE = 5,      /**< beyond an allocation or a limit */
  RILL_ERROR_OUT_OF_MEMORY = 6,     /**< of the device or the host */
  RILL_ERROR_NO_DEVICE = 7,         /**< there is no such device */
  RILL_ERROR_DRIVER = 8,            /**< a broken driver, or a vendor error with no name here */
  RILL_ERROR_UNSUPPORTED = 9,       /**< the device or its driver cannot do it */
  RILL_ERROR_INVALID_MODULE = 10,   /**< the image is damaged, or for another device */
  RILL_ERROR_NOT_FOUND = 11,        /**< a file, kernel, variable or backend */
  RILL_ERROR_CAPTURE = 12,          /**< illegal in a capture, or the capture failed */
  RILL_ERROR_TIMEOUT = 13,          /**< the time ran out, and the work goes on */
  RILL_ERROR_DEVICE_FAULT = 14,     /**< fatal: the context does no more work */
  RILL_ERROR_CONTEXT_LOST = 15,     /**< fatal: other code reset the primary context */
  RILL_ERROR_FORKED = 16,           /**< the process forked after it had used rill */
  RILL_ERROR_IN_HOST_FUNCTION = 17, /**< the call came from a host function or host kernel */
  RILL_ERROR_CALLBACK = 18,         /**< the program's own callback failed */
  RILL_ERROR_INTERRUPTED = 19,      /**< see rill_exchange_interrupt */
  RILL_ERROR_COMPILATION = 20,      /**< the compiler refused the source */
  RILL_ERROR_RACE = 21              /**< a report of the checker, for the error handler */
} rill_status;

/** A failure. rill owns every rill_error, and may add fields at the end. No string is NULL, and
 * `operation` and `device` last as long as the process. */
typedef struct rill_error {
  rill_status status;    /**< its kind */
  int32_t vendor_code;   /**< 0 if rill itself refused */
  const char* operation; /**< "record" */
  const char* device;    /**< "cuda:0", or empty */
  const char* message;   /**< all of the above, the cause and what to try */
} rill_error;

/** The version of the library that is loaded, such as "0.3.0".
 * @blocks No. @threads Any. @capture Legal. */
RILL_API const char* rill_version(void);

/** The name of a status, for messages.
 * @blocks No. @threads Any. @capture Legal. */
RILL_API const char* rill_status_name(rill_status status);

/** This thread's latest failure. Valid until its next call into rill.
 * @blocks No. @threads Any. @capture Legal. */
RILL_API const rill_error* rill_last_error(void);

/** Gets the errors that have no caller to return to, such as those in a destroy call or on a
 * background thread. It may be called on any thread. */
typedef void (*rill_error_handler)(const rill_error* error, void* user);

/** Sets the process's one handler. NULL restores the default, which prints to stderr. The old
 * `user` may be freed when this returns.
 * @blocks Until running handlers return, unless it is called from one.
 * @threads Any.
 * @capture Legal. */
RILL_API void rill_set_error_handler(rill_error_handler handler, void* user);

/** Gives the handler an error of the program's own.
 * @blocks No. @threads Any. @capture Legal. */
RILL_API void rill_report_error(rill_status status, const char* message);

/** What a waiting thread does between two polls. */
typedef enum rill_wait_policy {
  /** Spins briefly, then sleeps. As the default, it gives way to the context's policy. */
  RILL_WAIT_ADAPTIVE = 0,
  RILL_WAIT_SPIN = 1,  /**< keeps its core busy */
  RILL_WAIT_YIELD = 2, /**< lets other threads run */
  RILL_WAIT_SLEEP = 3  /**< sleeps, for up to 1 ms at a time */
} rill_wait_policy;

/** How long a wait may take. Every call that takes these blocks the thread, and calls the
 * progress hooks while it does. A wait for work covers all that went through a stream's native
 * handle too. When it returns, what kernels have printed is out, and the release callbacks that
 * it covers have run. */
typedef struct rill_wait_options {
  uint32_t size;           /**< of this struct */
  rill_wait_policy policy; /**< what the thread does meanwhile */
  int64_t timeout_ns;      /**< 0: no limit. Negative: already over, so look once */
} rill_wait_options;

/** Lets the program end a wait early. */
typedef struct rill_interrupt {
  int (*function)(void* user); /**< returns 0 to go on waiting. It may call rill */
  void* user;                  /**< for the callbacks */
} rill_interrupt;

/** Swaps the calling thread's interrupt, which starts as all zero, with `interrupt`. While the
 * thread waits in rill, its function is called about once a millisecond, and can end the wait
 * with RILL_ERROR_INTERRUPTED. What the call leaves behind is then as after a timeout.
 * @blocks No. @threads Any. @capture Legal. */
RILL_API rill_status rill_exchange_interrupt(rill_interrupt* interrupt);

/** Stops, for good, the threads that run background continuations and hooks and that help with
 * copies, and waits for a callback that is running there. Call it before an interpreter exits.
 * Afterwards only polls and waits run continuations and hooks, and asking for the background is
 * RILL_ERROR_INVALID_STATE. Streams go on, with their host functions: synchronize first.
 * @blocks Yes, as a wait. @threads Any. @capture Legal. */
RILL_API rill_status rill_stop_threads(const rill_wait_options* wait);

/** Whether the caller is a continuation or hook on one of rill's own threads.
 * @blocks No. @threads Any. @capture Legal. */
RILL_API int rill_on_background_thread(void);

#ifdef __cplusplus
}
#endif

#endif
