/** @file
 * Modules, kernels and launches. */
#ifndef RILL_C_KERNEL_H
#define RILL_C_KERNEL_H

#include <rill/c/memory.h>

#ifdef __cplusplus
extern "C" {
#endif

/** The size of a launch. */
typedef struct rill_launch_shape {
  uint32_t size;         /**< of this struct */
  uint32_t grid[3];      /**< in blocks */
  uint32_t block[3];     /**< in threads */
  uint32_t shared_bytes; /**< of dynamic shared memory, for each block */
} rill_launch_shape;

/** A kernel for the host backend. It is called once per launch, under the rules of
 * rill_stream_call. A result that is not 0 is a device fault. */
typedef int (*rill_host_kernel_function)(const rill_launch_shape* shape, void* const* arguments,
                                         void* user);

/** Loads PTX, a cubin, a fatbin or an hsaco. The image is copied.
 * @blocks Possibly, in the driver. @threads Any. @capture Legal. */
RILL_API rill_status rill_module_load(rill_context* context, const void* image, size_t bytes,
                                      rill_module** module);

/** Like rill_module_load, from a file.
 * @blocks Possibly, in the driver. @threads Any. @capture Legal. */
RILL_API rill_status rill_module_load_file(rill_context* context, const char* path,
                                           rill_module** module);

/** A header in memory, for rill_module_compile. */
typedef struct rill_header {
  const char* name; /**< as the source includes it */
  const char* text; /**< its content */
} rill_header;

/** For rill_module_compile. */
typedef struct rill_compile_options {
  uint32_t size;              /**< of this struct */
  const char* name;           /**< of the source, in the log. Default: "kernel" */
  const char* const* flags;   /**< the compiler's own: "-DN=4", "-Iinclude" */
  size_t flag_count;          /**< how many `flags` there are */
  const rill_header* headers; /**< that the source may include */
  size_t header_count;        /**< how many there are */
  /** Kernels and variables to find later by their C++ names: "flux<double>", "&tables::weights". */
  const char* const* instances;
  size_t instance_count; /**< how many there are */
  /** Gets the compiler's whole log, if it has one. An error's message has only the start. */
  void (*log)(const char* text, void* user);
  void* user; /**< for the callbacks */
} rill_compile_options;

/** Compiles CUDA or HIP source for the context's device, with NVRTC or HIPRTC, and loads it. The
 * result is kept in a cache on disk: see RILL_CACHE.
 * @blocks While it compiles, and possibly in the driver. @threads Any. @capture Legal. */
RILL_API rill_status rill_module_compile(rill_context* context, const char* source,
                                         const rill_compile_options* options, rill_module** module);

/** Creates an empty module, for host kernels.
 * @blocks No. @threads Any. @capture Legal. */
RILL_API rill_status rill_module_create(rill_context* context, rill_module** module);

/** Adds a host kernel that takes arguments of these sizes.
 * @blocks No. @threads Any. @capture Legal. */
RILL_API rill_status rill_module_define(rill_module* module, const char* name,
                                        rill_host_kernel_function function, void* user,
                                        const size_t* argument_bytes, size_t argument_count);

/** Gives up the handle. Launches in flight and graphs keep the module loaded.
 * @blocks No. @threads One at a time. @capture Legal. */
RILL_API void rill_module_destroy(rill_module* module);

/** Finds a kernel by its name. The kernel lasts as long as the module. This loads its code, so
 * its first launch does not.
 * @blocks Possibly, in the driver. @threads Any. @capture Legal. */
RILL_API rill_status rill_module_kernel(rill_module* module, const char* name,
                                        rill_kernel** kernel);

/** The compiler's symbol for one of the `instances` of rill_module_compile. For any other name it
 * gives that name. The text lasts as long as the module and `name` do.
 * @blocks No. @threads Any. @capture Legal. */
RILL_API rill_status rill_module_symbol(rill_module* module, const char* name, const char** symbol);

/** For rill_stream_launch. What the device lacks is RILL_ERROR_UNSUPPORTED. */
typedef struct rill_launch_options {
  uint32_t size;        /**< of this struct */
  uint32_t cooperative; /**< all blocks run at once, and may wait for each other */
  uint32_t cluster[3];  /**< in blocks, which must divide the grid. 0 counts as 1 */
  /** NULL, or the memory that each argument points to, with no bytes for any other argument. The
   * checker reads it, and a snapshot of memory that is given as pageable waits for the kernel. */
  const rill_span* memory;
  /** A promise that each thread calls cudaGridDependencySynchronize before it touches memory, in
   * code for sm_90 and later. The launch may then overlap the end of the kernel before it. Where
   * the device or the kernel's code is older, this has no effect. */
  uint32_t programmatic;
} rill_launch_options;

/** Launches a kernel. `arguments[i]` points at `argument_bytes[i]` bytes, which are copied. The
 * launch uses, as in rill_stream_use, every buffer whose address is among those bytes.
 * @blocks On a full queue. @threads Any. @capture Captured. */
RILL_API rill_status rill_stream_launch(rill_stream* stream, rill_kernel* kernel,
                                        const rill_launch_shape* shape,
                                        const rill_launch_options* options, void* const* arguments,
                                        const size_t* argument_bytes, size_t argument_count);

/** A `__device__` or `__constant__` variable, for copies and fills. It lasts as long as the
 * module.
 * @blocks Possibly, in the driver. @threads Any. @capture Legal. */
RILL_API rill_status rill_module_variable(rill_module* module, const char* name, rill_span* span);

/** Wraps a kernel that is built into the program. `native` is its CUfunction, or on HIP the
 * address of its `__global__` function. `name` is copied, and may be mangled or NULL. The
 * result lasts as long as the process, so make it once.
 * @blocks Possibly, in the driver. @threads Any. @capture Legal. */
RILL_API rill_status rill_kernel_borrow(rill_context* context, void* native, const char* name,
                                        rill_kernel** kernel);

/** Describes a kernel. A number that the backend cannot give is 0. */
typedef struct rill_kernel_info {
  uint32_t size;              /**< of this struct */
  uint32_t registers;         /**< of a thread */
  uint32_t max_block_threads; /**< the most that its registers allow */
  const char* name;           /**< lasts as long as the kernel */
  void* native; /**< the CUfunction or hipFunction_t, or what was borrowed. NULL on the host */
  size_t shared_bytes; /**< that it declares itself */
  size_t local_bytes;  /**< of a thread */
  /** The size of each argument. It lasts as long as the kernel, and is NULL if they are unknown. */
  const size_t* argument_bytes;
  size_t argument_count; /**< how many sizes there are */
  /** Not 0 if the device and the kernel's code allow a programmatic launch. */
  uint32_t has_programmatic_launch;
} rill_kernel_info;

/** Describes a kernel.
 * @blocks Possibly, in the driver. @threads Any. @capture Legal. */
RILL_API rill_status rill_kernel_describe(rill_kernel* kernel, rill_kernel_info* info);

/** How many such blocks one multiprocessor runs at once.
 * @blocks Possibly, in the driver. @threads Any. @capture Legal. */
RILL_API rill_status rill_kernel_occupancy(rill_kernel* kernel, uint32_t block_threads,
                                           size_t shared_bytes, uint32_t* blocks);

/** Sets the percentage of the L1 cache to use as shared memory, or with -1 leaves it to the
 * driver. It is a hint, which only CUDA takes.
 * @blocks Possibly, in the driver. @threads Any. @capture Legal. */
RILL_API rill_status rill_kernel_set_carveout(rill_kernel* kernel, int percent);

/** Host code for the indices from `begin` up to `end`, under the rules of a host kernel. */
typedef int (*rill_range_function)(size_t begin, size_t end, void* user);

/** On the host backend: a kernel that calls `function` on several cores, for ranges that
 * together make up `count` indices. `name` is for traces. `release` is as in rill_stream_call.
 * The kernel uses the buffers whose addresses are in the first `user_bytes` of `user`.
 * @blocks On a full queue. @threads Any. @capture Captured. */
RILL_API rill_status rill_stream_for_each(rill_stream* stream, const char* name, size_t count,
                                          rill_range_function function, rill_callback release,
                                          void* user, size_t user_bytes);

#ifdef __cplusplus
}
#endif

#endif
