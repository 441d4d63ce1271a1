/** @file
 * Devices and their contexts. Listing devices loads the drivers, but creates no context. */
#ifndef RILL_C_CONTEXT_H
#define RILL_C_CONTEXT_H

#include <rill/c/base.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Whether a backend can be used. */
typedef enum rill_backend_state {
  RILL_BACKEND_READY = 0,  /**< it has a device */
  RILL_BACKEND_ABSENT = 1, /**< no driver, or no device */
  RILL_BACKEND_BROKEN = 2  /**< a driver is there and does not work */
} rill_backend_state;

/** Describes a backend. The strings last as long as the process, and none is NULL. */
typedef struct rill_backend_info {
  uint32_t size;            /**< of this struct */
  rill_backend_state state; /**< whether it can be used */
  const char* name;         /**< "cuda", "hip", "host" or a registered one */
  const char* version;      /**< of the driver */
  const char* library;      /**< the file that was loaded */
  const char* reason;       /**< why it is not ready, or why it passed over a library */
  size_t devices;           /**< how many it has */
} rill_backend_info;

/** What some devices can do and others cannot. */
typedef enum rill_capability {
  /** Kernels come from module images. */
  RILL_CAPABILITY_MODULES = 1 << 0,
  /** Kernels are host functions. */
  RILL_CAPABILITY_HOST_KERNELS = 1 << 1,
  /** Memory that a native graph holds returns by itself. See rill_context_release_capture. */
  RILL_CAPABILITY_GRAPH_OWNERSHIP = 1 << 2,
  /** A graph can be faster than its operations one by one, so loops try them. */
  RILL_CAPABILITY_FAST_GRAPHS = 1 << 3
} rill_capability;

/** Describes a device. A number that the backend cannot give is 0. */
typedef struct rill_device_info {
  uint32_t size;                       /**< of this struct */
  uint32_t capabilities;               /**< rill_capability bits */
  char id[48];                         /**< "cuda:1" */
  char backend[32];                    /**< "cuda" */
  char name[256];                      /**< the vendor's name for it */
  char pci_id[32];                     /**< "0000:3b:00.0", or empty */
  uint8_t uuid[16];                    /**< all zero if it has none */
  uint64_t memory;                     /**< bytes */
  int32_t ordinal;                     /**< its number within its backend */
  int32_t multiprocessors;             /**< or compute units, or cores */
  int32_t compute_major;               /**< the 9 of compute capability 9.0 */
  int32_t compute_minor;               /**< its 0 */
  char architecture[60];               /**< "sm_90", "gfx90a", "host" */
  uint32_t warp_size;                  /**< in threads */
  uint32_t max_block_threads;          /**< in all dimensions together */
  uint32_t max_block[3];               /**< threads in each dimension */
  uint32_t max_grid[3];                /**< blocks in each dimension */
  uint32_t max_multiprocessor_threads; /**< that one runs at once */
  int32_t lowest_priority;            /**< of streams. CUDA tells it only once the device is open */
  int32_t highest_priority;           /**< likewise */
  uint32_t reaches_ordinary_memory;   /**< whether kernels can reach pageable memory */
  uint32_t has_cooperative_launch;    /**< see rill_launch_options */
  uint32_t has_cluster_launch;        /**< likewise */
  size_t max_block_shared_bytes;      /**< the most that a launch can ask for */
  size_t multiprocessor_shared_bytes; /**< for all the blocks that one runs */
  size_t cache_bytes;                 /**< of the L2 cache */
} rill_device_info;

/** How many backends there are, whether they are ready or not.
 * @blocks In the driver, the first time. @threads Any. @capture Legal. */
RILL_API rill_status rill_backend_count(size_t* count);

/** Describes the backend with that index.
 * @blocks In the driver, the first time. @threads Any. @capture Legal. */
RILL_API rill_status rill_backend_describe(size_t index, rill_backend_info* info);

/** How many devices there are, over all backends.
 * @blocks In the driver, the first time. @threads Any. @capture Legal. */
RILL_API rill_status rill_device_count(size_t* count);

/** Describes the device with that index.
 * @blocks In the driver, the first time. @threads Any. @capture Legal. */
RILL_API rill_status rill_device_describe(size_t index, rill_device_info* info);

/** Opens a device's primary context. `device` is "cuda:1", "hip:0", "host" and so on, in any
 * letter case. NULL or empty means RILL_DEVICE, else the first GPU, else the host. A broken GPU
 * driver is an error, not the host.
 * @blocks In the driver, the first time. @threads Any. @capture Legal. */
RILL_API rill_status rill_context_open(const char* device, rill_context** context);

/** Opens the best device for code whose kernels were built for the host and one GPU backend,
 * "cuda" or "hip". NULL means the host alone. If RILL_DEVICE names another GPU, that is
 * RILL_ERROR_WRONG_DEVICE.
 * @blocks In the driver, the first time. @threads Any. @capture Legal. */
RILL_API rill_status rill_context_open_for_kernels(const char* backend, rill_context** context);

/** For rill_context_open_for_rank and rill_local_rank: no launcher has given a rank. */
#define RILL_NO_RANK SIZE_MAX

/** This process's number among the job's processes on its node, as torchrun, Open MPI, MVAPICH,
 * MPICH, Cray PALS, jsrun, Flux or Slurm gives it, or else RILL_NO_RANK.
 * @blocks No. @threads Any. @capture Legal. */
RILL_API rill_status rill_local_rank(size_t* rank);

/** Opens device `rank` modulo the number of devices, and no other. RILL_NO_RANK means the local
 * rank, or else 0. The devices are those of the backend that RILL_DEVICE names ("cuda"), else of
 * the first GPU backend that has any, else of the host. If RILL_DEVICE names one device
 * ("cuda:1"), that is the device, whatever the rank. A broken GPU driver is an error, not the host.
 * @blocks In the driver, the first time. @threads Any. @capture Legal. */
RILL_API rill_status rill_context_open_for_rank(size_t rank, rill_context** context);

/** Describes the context's device.
 * @blocks No. @threads Any. @capture Legal. */
RILL_API rill_status rill_context_describe(rill_context* context, rill_device_info* info);

/** How much device memory the driver has free.
 * @blocks No. @threads Any. @capture Legal. */
RILL_API rill_status rill_context_available_memory(rill_context* context, size_t* bytes);

/** The CUcontext. NULL on backends that have no such handle.
 * @blocks No. @threads Any. @capture Legal. */
RILL_API rill_status rill_context_native(rill_context* context, void** native);

/** Makes the context current, for the program's own vendor calls.
 * @blocks No. @threads Any; end it on the same one. @capture Legal. */
RILL_API rill_status rill_context_enter(rill_context* context, void** previous);

/** Makes `previous` current again.
 * @blocks No. @threads The one that entered, innermost first. @capture Legal. */
RILL_API void rill_context_leave(rill_context* context, void* previous);

/** Whether kernels on `context` could reach the memory of `peer`. Copies need no access.
 * @blocks Possibly, in the driver. @threads Any. @capture Legal. */
RILL_API rill_status rill_context_can_access(rill_context* context, rill_context* peer, int* can);

/** Lets kernels on `context` reach the memory of `peer`.
 * @blocks Possibly, in the driver. @threads Any. @capture Legal. */
RILL_API rill_status rill_context_enable_access(rill_context* context, rill_context* peer);

/** Waits for all the work so far on the device, raw work too, and then gives surplus memory back to
 * the driver. Unlike cudaDeviceSynchronize it invalidates no capture.
 * @blocks Yes, as a wait. @threads Any. @capture Legal. */
RILL_API rill_status rill_context_synchronize(rill_context* context, const rill_wait_options* wait);

/** Waits as rill_context_synchronize does, then gives back everything that is not in use.
 * @blocks Yes, as a wait. @threads Any. @capture Legal. */
RILL_API rill_status rill_context_trim(rill_context* context, const rill_wait_options* wait);

/** Sets the policy of the context's waits that do not choose one. It starts as RILL_WAIT says.
 * @blocks No. @threads Any. @capture Legal. */
RILL_API rill_status rill_context_set_wait_policy(rill_context* context, rill_wait_policy policy);

/** Gives that policy.
 * @blocks No. @threads Any. @capture Legal. */
RILL_API rill_status rill_context_wait_policy(rill_context* context, rill_wait_policy* policy);

/** How much to have ready, so that the hot paths create nothing. It stays until a trim. */
typedef struct rill_reserve_options {
  uint32_t size;               /**< of this struct */
  uint32_t events;             /**< untimed */
  size_t scratch_bytes;        /**< of device memory */
  size_t pinned_scratch_bytes; /**< of pinned memory */
  size_t staging_bytes;        /**< for copies of pageable memory */
} rill_reserve_options;

/** Creates events and allocates memory now, for later calls to use.
 * @blocks When memory is short. @threads Any. @capture Legal. */
RILL_API rill_status rill_context_reserve(rill_context* context, const rill_reserve_options* what);

/** A setting of a context. */
typedef enum rill_limit {
  RILL_LIMIT_SCRATCH_BYTES = 0,        /**< default: SIZE_MAX */
  RILL_LIMIT_PINNED_SCRATCH_BYTES = 1, /**< default: SIZE_MAX */
  RILL_LIMIT_STAGING_BYTES = 2,        /**< soft. Default: 64 MiB */
  RILL_LIMIT_COPY_THREADS = 3,         /**< 1 to 64. Default: RILL_COPY_THREADS, else up to 8 */
  /** All the device memory that the pool may have. Default: SIZE_MAX */
  RILL_LIMIT_POOL_BYTES = 4,
  /** How much of that a context wait keeps. Default: RILL_LIMIT_AUTOMATIC */
  RILL_LIMIT_RELEASE_THRESHOLD_BYTES = 5,
  /** The size of the pool's first slab of device memory for blocks over 1 MiB, which stays until
   * a trim. Default: 0 */
  RILL_LIMIT_FIRST_SLAB_BYTES = 6
} rill_limit;

/** As a release threshold: keep a share of the device, and what the program keeps asking for. */
#define RILL_LIMIT_AUTOMATIC (SIZE_MAX - 1)

/** Changes a limit.
 * @blocks No. @threads Any. @capture Legal. */
RILL_API rill_status rill_context_set_limit(rill_context* context, rill_limit limit, size_t value);

/** Gives a limit's value.
 * @blocks No. @threads Any. @capture Legal. */
RILL_API rill_status rill_context_limit(rill_context* context, rill_limit limit, size_t* value);

/** The bytes of some of the pool's slabs. */
typedef struct rill_pool_statistics {
  size_t reserved;      /**< from the driver or the upstream allocator */
  size_t peak_reserved; /**< since the last trim */
  size_t live;          /**< held by the program */
  size_t pending;       /**< freed, while work that uses them is not known to have finished */
  size_t in_graphs;     /**< freed, and kept by graphs */
  size_t fragmented;    /**< the rest of the slabs that have a block live or in a graph */
  size_t largest_free;  /**< the largest block that no work is using */
  size_t slabs;         /**< a count */
  size_t allocations;   /**< how many slabs were ever allocated */
} rill_pool_statistics;

/** What a context has at present. The pool is counted twice: by kind of memory, and in part by use.
 * Each slab is charged whole to one use. */
typedef struct rill_statistics {
  uint32_t size;                       /**< of this struct */
  rill_pool_statistics device;         /**< all device memory */
  rill_pool_statistics pinned;         /**< all pinned memory */
  rill_pool_statistics managed;        /**< all managed memory */
  rill_pool_statistics scratch;        /**< in device memory */
  rill_pool_statistics pinned_scratch; /**< in pinned memory */
  rill_pool_statistics staging;        /**< for copies of pageable memory */
  size_t buffer_bytes;                 /**< in live buffers */
  size_t dropped_buffer_bytes;         /**< dropped, and not yet safe for every stream to reuse */
  size_t streams;      /**< objects that exist, dropped but unfinished ones included */
  size_t events;       /**< likewise, pooled ones included */
  size_t graphs;       /**< likewise */
  size_t modules;      /**< likewise */
  size_t cache_hits;   /**< compilations that the cache on disk has answered */
  size_t cache_misses; /**< compilations that ran the compiler */
} rill_statistics;

/** Counts the context's objects and bytes.
 * @blocks No. @threads Any. @capture Legal. */
RILL_API rill_status rill_context_statistics(rill_context* context, rill_statistics* stats);

#ifdef __cplusplus
}
#endif

#endif
