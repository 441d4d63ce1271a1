/** @file
 * The table through which rill drives a device API. A program can register its own.
 *
 * A backend only translates: rill checks the arguments and keeps the pools, the order and the
 * lifetimes. Functions return 0 or a code of the backend's own, must be thread-safe, must not throw
 * and must leave the thread as they found it. `context` is what `open` gave. Streams follow the
 * vendors' rules: NULL is the null stream and RILL_PER_THREAD_STREAM the calling thread's. */
#ifndef RILL_BACKEND_H
#define RILL_BACKEND_H

#include <rill/rill.h>

#ifdef __cplusplus
extern "C" {
#endif

/** The handle of the calling thread's own stream. */
#define RILL_PER_THREAD_STREAM ((void*)2)

/** The priority of rill's own streams, which mostly wait. No other stream's is as low. Their waits
 * must not hold up other streams. */
#define RILL_HELPER_PRIORITY (-1001)

/** Faults of a runtime that rill works around. */
typedef enum rill_quirk {
  /** An event cannot be queried or waited for while the stream that it was last recorded on is
   * capturing, or after that stream is gone. */
  RILL_QUIRK_EVENTS_READ_STREAM = 1 << 0,
  /** An executable graph with host functions runs properly only once. */
  RILL_QUIRK_HOST_NODES_RUN_ONCE = 1 << 1,
  /** A fill of under 8 bytes at an address that is not a multiple of 8 fails. */
  RILL_QUIRK_NO_SHORT_FILLS = 1 << 2,
  /** A pending record takes a quarter of a place in `queue_depth`. */
  RILL_QUIRK_RECORDS_FILL_QUEUE = 1 << 3,
  /** `stream_destroy` can wait for the work of other streams, also if its own stream is idle. */
  RILL_QUIRK_DESTROY_WAITS = 1 << 4,
  /** Null-stream work searches every stream, blocking or not, that has had work since its last
   * `stream_synchronize`, and no other. */
  RILL_QUIRK_NULL_SEARCHES_USED_STREAMS = 1 << 5
} rill_quirk;

/** What `load` fills in. rill zeroes it, and copies the strings before its next call. */
typedef struct rill_driver_info {
  uint32_t size;            /**< of this struct */
  rill_backend_state state; /**< whether the backend can be used */
  const char* version;      /**< of the driver */
  const char* library;      /**< the file that was loaded */
  const char* reason;       /**< why it is not ready */
  uint32_t devices;         /**< how many it has */
  uint32_t capabilities;    /**< rill_capability bits */
  uint32_t quirks;          /**< rill_quirk bits */
  /** Pairs of a copy and a host function that fit behind a busy stream before a call blocks. 0:
   * no limit. */
  uint32_t queue_depth;
  /** The same for operations of any kind but records and waits, and for host functions alone.
   * rill then waits for room itself. 0: unknown. */
  uint32_t operation_depth;
  uint32_t call_depth; /**< see `operation_depth` */
  /** Not 0 if `copy` takes several layers. Otherwise rill gives it one layer at a time. */
  uint32_t copies_layers;
  /** Not 0 if `fill` takes any region. Otherwise rill gives it one row with a pattern of 1, 2 or 4
   * bytes, and repeats that with copies. */
  uint32_t fills_regions;
  uint32_t has_managed_memory; /**< not 0 if `allocate` takes RILL_MEMORY_MANAGED */
  /** Not 0 if `event_synchronize` also takes an event that has not finished, returns sooner than
   * polling would, and blocks no other thread's calls. */
  uint32_t waits_for_events;
  /** Not 0 if `copy` also takes one pageable row as its source, on a stream that is idle, and has
   * read that row when it returns. */
  uint32_t uploads_pageable_memory;
} rill_driver_info;

/** What `describe_pointer` fills in. */
typedef struct rill_pointer_info {
  rill_memory_kind kind; /**< unknown if neither the driver knows it nor the host can read it */
  int32_t ordinal;       /**< of the device that owns device memory */
  size_t remaining; /**< bytes from the pointer to the end of its allocation, or 0 if unknown */
} rill_pointer_info;

/** Layers of rows. A 1D copy has one row. Each side is device, managed or pinned memory, and at
 * most one is pinned. Each layer pitch is a multiple of its side's pitch. */
typedef struct rill_copy_region {
  void* to;                /**< the destination */
  const void* from;        /**< the source */
  size_t row_bytes;        /**< the length of a row */
  size_t rows;             /**< in a layer */
  size_t layers;           /**< how many there are */
  size_t to_pitch;         /**< bytes between the starts of two rows */
  size_t from_pitch;       /**< likewise */
  size_t to_layer_pitch;   /**< bytes between the starts of two layers */
  size_t from_layer_pitch; /**< likewise */
  /** With `copies_layers`, the two devices of a copy from one to another, outside a capture.
   * Otherwise the two are equal. */
  int32_t to_ordinal;
  int32_t from_ordinal; /**< see `to_ordinal` */
} rill_copy_region;

/** Each row is a whole number of patterns, of 1, 2 or a multiple of 4 bytes up to 64. `to` and
 * `pitch` are multiples of the pattern's size, or of 4 for a larger one. */
typedef struct rill_fill_region {
  void* to;             /**< the first byte */
  size_t row_bytes;     /**< the length of a row */
  size_t rows;          /**< how many there are */
  size_t pitch;         /**< bytes between the starts of two rows */
  const void* pattern;  /**< to be copied */
  size_t pattern_bytes; /**< its size */
} rill_fill_region;

/** With RILL_CAPABILITY_HOST_KERNELS, `launch` gets one of these as its kernel. */
typedef struct rill_host_kernel {
  rill_host_kernel_function function; /**< to call */
  void* user;                         /**< for the callbacks */
} rill_host_kernel;

/** What a graph's node does. */
typedef enum rill_node_kind {
  RILL_NODE_OTHER = 0,         /**< none of the rest */
  RILL_NODE_KERNEL = 1,        /**< launches a kernel */
  RILL_NODE_COPY = 2,          /**< copies */
  RILL_NODE_FILL = 3,          /**< fills */
  RILL_NODE_HOST_FUNCTION = 4, /**< calls host code */
  RILL_NODE_GRAPH = 5,         /**< runs a nested graph */
  RILL_NODE_EMPTY = 6,         /**< only orders other nodes */
  RILL_NODE_WAIT = 7,          /**< waits for an event */
  RILL_NODE_RECORD = 8,        /**< records an event */
  RILL_NODE_ALLOCATION = 9,    /**< allocates */
  RILL_NODE_FREE = 10,         /**< frees */
  RILL_NODE_CONDITIONAL = 11   /**< branches or loops */
} rill_node_kind;

/** Describes a node. rill zeroes it, and the backend fills in what it can tell. */
typedef struct rill_node_info {
  uint32_t size;       /**< of this struct */
  rill_node_kind kind; /**< what it does */
  const void* to;      /**< of a copy, where a side is an address */
  const void* from;    /**< likewise */
  void* child;         /**< the graph of a RILL_NODE_GRAPH */
} rill_node_info;

/** A kernel's launch, on a stream or as a graph's node. */
typedef struct rill_launch {
  void* kernel;            /**< from `module_kernel` or `kernel_borrow`, or a rill_host_kernel */
  rill_launch_shape shape; /**< its size */
  void* const* arguments;  /**< where each one's value is */
  const size_t* argument_bytes; /**< each one's size */
  size_t argument_count;        /**< how many there are */
  uint32_t cooperative;         /**< all blocks run at once. Only `launch` is asked for this */
  uint32_t cluster[3];          /**< in blocks, or zeros. Only `launch` is asked for clusters */
  /** The kernel waits for the one before it in its own code. Only `launch` and
   * `graph_append_launch` are asked for this, and only if `kernel_describe` allows it. */
  uint32_t programmatic;
} rill_launch;

/** One run of a compiler. The backend gives its results to the three functions, which copy them. */
typedef struct rill_compilation {
  const char* source;                        /**< the text to compile */
  const rill_compile_options* options;       /**< with a name. Its `log` is not for the backend */
  void (*log)(void* user, const char* text); /**< takes the compiler's log */
  void (*symbol)(void* user, const char* name);               /**< of each instance, in order */
  void (*image)(void* user, const void* image, size_t bytes); /**< not after a mistake */
  void* user;                                                 /**< for the callbacks */
} rill_compilation;

/** A backend's table. A function that is optional may be NULL. */
typedef struct rill_backend {
  uint32_t size;    /**< of this struct */
  const char* name; /**< up to 31 lower-case letters, digits and underscores; copied */
  void* user;       /**< for `load`, `describe`, `open` and `explain` */

  /* ---- Devices and contexts */

  /** Called once, before everything else. Creates no context. */
  void (*load)(void* user, rill_driver_info* info);
  /** Fills in what it can tell with no context. rill gives the id, the ordinal and the
   * capabilities. */
  int (*describe)(void* user, int ordinal, rill_device_info* info);
  /** Gives the context that the other functions get. */
  int (*open)(void* user, int ordinal, void** context);
  /** What a code means. RILL_ERROR_DEVICE_FAULT and RILL_ERROR_CONTEXT_LOST end the context. */
  rill_status (*explain)(void* user, int code, const char** text);
  /** Optional. Called once after `open`, to load what `fill` needs for whole regions. If it fails,
   * rill acts as if `fills_regions` were 0. */
  int (*prepare)(void* context);
  /** Optional. The range of streams' priorities, where `describe` cannot give it. */
  int (*priority_range)(void* context, int32_t* lowest, int32_t* highest);
  /** Optional. The vendor's handle of the context. */
  int (*native_context)(void* context, void** native);
  /** Optional. Makes the context current. */
  int (*enter)(void* context, void** previous);
  /** Optional. Makes `previous` current again. */
  int (*leave)(void* context, void* previous);
  /** Optional. Fails if other code has reset the context. */
  int (*check_context)(void* context);
  /** Optional. Whether the context's kernels could reach the peer's memory. */
  int (*can_access)(void* context, void* peer, int* can);
  /** Optional. Lets the context's kernels reach the peer's memory. */
  int (*enable_access)(void* context, void* peer);
  /** Optional. Whether the context's kernels can reach that device memory of `peer`'s now. Without
   * it, rill assumes that they can wherever `can_access` allows. */
  int (*has_access)(void* context, void* peer, const void* pointer, int* has);

  /* ---- Memory */

  /** How much device memory is free. */
  int (*available_memory)(void* context, size_t* bytes);
  /** Allocates device, pinned or managed memory, aligned to 256 bytes. */
  int (*allocate)(void* context, rill_memory_kind kind, size_t bytes, void** pointer);
  /** Frees memory, after the device's work so far. */
  int (*deallocate)(void* context, rill_memory_kind kind, void* pointer);
  /** NULL, unless `deallocate` holds other threads' calls up while it waits. Loads a module with no
   * kernel, whose `module_unload` waits for the device and holds no call up. The first call comes
   * while rill opens the context. If it fails, there is no other. */
  int (*load_empty_module)(void* context, void** module);
  /** Optional, and used only with `load_empty_module`. Frees device memory that no work uses, and
   * does not wait for the device. */
  int (*deallocate_unused)(void* context, void* pointer);
  /** Says what a pointer is to. */
  int (*describe_pointer)(void* context, const void* pointer, rill_pointer_info* info);
  /** Optional. Whether the program may have mapped or pinned the range that `describe_pointer`
   * finds there, so that an array can go on beyond it. Without it, that is an overrun. */
  int (*may_continue)(void* context, const void* pointer, int* may);
  /** Optional. Pins pageable memory. A backend has both this and `unpin`, or neither. */
  int (*pin)(void* context, void* pointer, size_t bytes);
  /** Optional. Unpins memory. */
  int (*unpin)(void* context, void* pointer);
  /** Optional. Moves managed memory, as a hint. */
  int (*prefetch)(void* context, void* stream, const void* pointer, size_t bytes, rill_location to);
  /** Optional. Says how managed memory will be used, as a hint. */
  int (*advise)(void* context, const void* pointer, size_t bytes, rill_advice advice);
  /** Optional. Writes 64 bytes that name the pointer's allocation to another process, and gives the
   * pointer's offset in that allocation. A backend has all three `ipc_` functions, or none. */
  int (*ipc_export)(void* context, const void* pointer, uint8_t* handle, size_t* offset);
  /** Optional. Maps another process's allocation, and gives its start. */
  int (*ipc_open)(void* context, const uint8_t* handle, void** start);
  /** Optional. Undoes one `ipc_open`. */
  int (*ipc_close)(void* context, void* start);

  /* ---- Streams */

  /** Creates a stream. A higher priority runs sooner. */
  int (*stream_create)(void* context, int blocking, int priority, void** stream);
  /** Destroys a stream. Called only when rill's work on it is done. */
  int (*stream_destroy)(void* context, void* stream);
  /** Whether the stream is idle. */
  int (*stream_query)(void* context, void* stream, int* ready);
  /** Only with RILL_QUIRK_NULL_SEARCHES_USED_STREAMS. The vendor's wait, for an idle stream. */
  int (*stream_synchronize)(void* context, void* stream);
  /** Optional. Whether a stream from outside is this context's. Legal during a capture. */
  int (*owns_stream)(void* context, void* stream, int* owns);
  /** Optional. A number that no other stream of the context has or will have, or 0. Not during a
   * capture. */
  int (*stream_id)(void* context, void* stream, uint64_t* id);

  /* ---- Events */

  /** Creates an event. */
  int (*event_create)(void* context, int timed, void** event);
  /** Destroys an event. */
  int (*event_destroy)(void* context, void* event);
  /** Puts the event behind the stream's work so far. */
  int (*record)(void* context, void* event, void* stream);
  /** Optional, and needs `event_synchronize`. Creates an event behind all the device's work so far,
   * on every stream. Leaves `event` NULL if that could invalidate a capture. */
  int (*record_device)(void* context, void** event);
  /** Orders the stream after the event, which may be another device's. */
  int (*wait)(void* context, void* stream, void* event);
  /** Whether the event has finished. */
  int (*event_query)(void* context, void* event, int* ready);
  /** If either event is unfinished, this fails with a code that means RILL_ERROR_INVALID_STATE. */
  int (*elapsed)(void* context, void* start, void* stop, int64_t* nanoseconds);
  /** Optional. The vendor's own wait, for what it does beside waiting, such as printing what
   * kernels have printed. Without `waits_for_events`, the event has finished or was never recorded.
   */
  int (*event_synchronize)(void* context, void* event);

  /* ---- Work on a stream */

  /** Copies in stream order. */
  int (*copy)(void* context, void* stream, const rill_copy_region* region);
  /** Fills in stream order. */
  int (*fill)(void* context, void* stream, const rill_fill_region* region);
  /** Runs host code in stream order. */
  int (*call)(void* context, void* stream, rill_callback function, void* user);
  /** Launches a kernel, and copies its arguments. For clusters or a cooperative launch that the
   * device lacks, it gives a code that means RILL_ERROR_UNSUPPORTED. */
  int (*launch)(void* context, void* stream, const rill_launch* launch);

  /* ---- Modules and kernels */

  /** Optional. With RILL_CAPABILITY_MODULES. `image` lasts as long as the module and ends in a zero
   * byte. */
  int (*module_load)(void* context, const void* image, size_t bytes, void** module);
  /** Optional. Unloads a module. */
  int (*module_unload)(void* context, void* module);
  /** Optional. Finds a kernel in a module, for `launch`. */
  int (*module_kernel)(void* context, void* module, const char* name, void** kernel);
  /** Optional. Finds a module's global or constant variable. */
  int (*module_variable)(void* context, void* module, const char* name, void** pointer,
                         size_t* bytes);
  /** Optional. After `module_load` has refused an image: the driver's own words on why. */
  int (*module_diagnose)(void* context, const void* image, char* text, size_t text_bytes);
  /** Optional. Loads the compiler, and gives text that changes whenever the same source could
   * compile differently. If it cannot, `found` is 0 and the text says what to install. A backend
   * has both this and `compile`, or neither. */
  int (*compiler)(void* context, int* found, char* text, size_t text_bytes);
  /** Optional. Runs the compiler once. */
  int (*compile)(void* context, const rill_compilation* compilation);
  /** Optional. What `launch` is to get for a kernel of the program's. It may give a name that
   * lasts. */
  int (*kernel_borrow)(void* context, void* native, void** kernel, const char** name);
  /** Optional. The size of an argument: 0 past the last one, SIZE_MAX if the driver cannot tell. */
  int (*kernel_argument)(void* context, void* kernel, size_t index, size_t* bytes);
  /** Optional. Fills in what it knows of a kernel. rill gives the name and the native handle
   * itself. */
  int (*kernel_describe)(void* context, void* kernel, rill_kernel_info* info);
  /** Optional. How many such blocks one multiprocessor runs at once. */
  int (*kernel_occupancy)(void* context, void* kernel, uint32_t block_threads, size_t shared_bytes,
                          uint32_t* blocks);
  /** Optional. Sets the percentage of the L1 cache that is shared memory. */
  int (*kernel_set_carveout)(void* context, void* kernel, int percent);

  /* ---- Capture and graphs: a backend has all of this group, or none */

  /** Begins a capture. */
  int (*capture_begin)(void* context, void* stream, rill_capture_mode mode);
  /** Even after a failure, no stream of the capture is capturing. */
  int (*capture_end)(void* context, void* stream, void** graph);
  /** O(1) if the stream is not capturing. `id` is unique in the process; a fork's may differ from
   * its origin's. The null stream is INVALIDATED while using it would break a capture. */
  int (*capture_info)(void* context, void* stream, rill_capture_status* status, uint64_t* id,
                      void** graph);
  /** Nests a copy of `graph` in the stream's capture. */
  int (*capture_graph)(void* context, void* stream, void* graph);
  /** Copies a graph. */
  int (*graph_clone)(void* context, void* graph, void** clone);
  /** Destroys a graph. */
  int (*graph_destroy)(void* context, void* graph);
  /** Counts a graph's nodes. */
  int (*graph_nodes)(void* context, void* graph, size_t* count);
  /** Makes an executable of a graph. If `priorities` is not 0, each kernel should keep the priority
   * of its captured stream. */
  int (*graph_instantiate)(void* context, void* graph, int priorities, void** executable);
  /** Runs an executable on a stream. */
  int (*executable_launch)(void* context, void* executable, void* stream);
  /** Destroys an executable. Called only when it is not running. */
  int (*executable_destroy)(void* context, void* executable);

  /* ---- A graph's nodes: a backend has all of this group, or none */

  /** Lists a graph's nodes, each any value but NULL. */
  int (*graph_list_nodes)(void* context, void* graph, void** nodes, size_t count);
  /** Lists a graph's edges. With NULL lists, it only counts them. */
  int (*graph_edges)(void* context, void* graph, void** from, void** to, size_t* count);
  /** Finds the node of a clone that stands for one of the original. */
  int (*graph_find_node)(void* context, void* clone, void* original_node, void** node);
  /** Gives the one node that the stream's next operation would follow, or NULL. */
  int (*capture_node)(void* context, void* stream, void** node);
  /** Says what a node does. */
  int (*node_describe)(void* context, void* graph, void* node, rill_node_info* info);
  /** Changes what a kernel's node launches. */
  int (*node_set_launch)(void* context, void* graph, void* node, const rill_launch* launch);

  /* ---- More on capture and graphs */

  /** Optional. Swaps the thread's capture mode with `mode`. */
  int (*exchange_capture_mode)(void* context, rill_capture_mode* mode);
  /** Optional. Stands in for `record` in a capture, for events that only rill uses. */
  int (*capture_record)(void* context, void* event, void* stream);
  /** Optional. Stands in for `wait` in a capture, for events that only rill uses. */
  int (*capture_wait)(void* context, void* stream, void* event);
  /** Optional. Adds a node to the stream's capture, which acts in each launch as `record` would if
   * it were called during `executable_launch`. A backend has both this and `wait_external`, or
   * neither. */
  int (*record_external)(void* context, void* event, void* stream);
  /** Optional. Like `record_external`, for `wait`. */
  int (*wait_external)(void* context, void* stream, void* event);
  /** Optional. With RILL_CAPABILITY_GRAPH_OWNERSHIP. Calls `release`, on any thread, when the graph
   * and every clone, parent, executable and launch of it are gone. Never calls it after a failure.
   * */
  int (*graph_retain)(void* context, void* graph, rill_callback release, void* user);
  /** Optional. Adds a launch behind `*node`, and makes `*node` its node. If `*graph` is NULL, it
   * first creates the graph. It uses no capture. Without it, loops are eager. */
  int (*graph_append_launch)(void* context, void** graph, void** node, const rill_launch* launch);
  /** Optional. Patches the executable, or leaves `updated` 0. Launches in flight must not change.
   * */
  int (*executable_update)(void* context, void* executable, void* graph, int* updated);
  /** Optional. Gives a number that differs between two graphs if `executable_update` would keep
   * anything of the one when it is given the other. */
  int (*graph_fingerprint)(void* context, void* graph, uint64_t* fingerprint);
  /** Optional. Changes later launches of an executable that was instantiated from the node's graph,
   * and leaves those in flight. Without it, rill instantiates again. */
  int (*executable_set_launch)(void* context, void* executable, void* node,
                               const rill_launch* launch);
  /** Optional. The symbol of a kernel's node. */
  int (*node_kernel_name)(void* context, void* node, const char** name);
} rill_backend;

/** Adds a backend. The table is copied. Its devices open as "name:0" and so on, and are never
 * the default.
 * @blocks No. @threads Any. @capture Legal. */
RILL_API rill_status rill_backend_register(const rill_backend* backend);

/** Copies a backend's table, to wrap in one's own. Set `backend->size` first.
 * @blocks No. @threads Any. @capture Legal. */
RILL_API rill_status rill_backend_find(const char* name, rill_backend* backend);

#ifdef __cplusplus
}
#endif

#endif
