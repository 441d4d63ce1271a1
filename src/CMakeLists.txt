set(backends
  backends/cuda/cuda.cpp
  backends/cuda/device_record.cpp
  backends/cuda/driver.cpp
  backends/cuda/empty_module.cpp
  backends/cuda/fill_kernel.cpp
  backends/cuda/kernels.cpp
  backends/cuda/memory.cpp
  backends/cuda/nodes.cpp
  backends/cuda/nvrtc.cpp
  backends/hip/capture.cpp
  backends/hip/exit.cpp
  backends/hip/helper_streams.cpp
  backends/hip/hip.cpp
  backends/hip/runtime.cpp
  backends/hip/table_device.cpp
  backends/hip/table_graph.cpp
  backends/hip/table_memory.cpp
  backends/hip/table_module.cpp
  backends/hip/table_stream.cpp
  backends/hip/topology.cpp
  backends/hip/work.cpp
  backends/host/capture.cpp
  backends/host/device.cpp
  backends/host/graph.cpp
  backends/host/host.cpp
  backends/host/memory.cpp
  backends/host/pool.cpp
  backends/host/stream.cpp
  backends/host/table_graph.cpp
  backends/runtime_compiler.cpp
  backends/vendor_library.cpp)
list(TRANSFORM backends PREPEND ${PROJECT_SOURCE_DIR}/)

add_library(rill
  ${backends}
  api/allocation.cpp
  api/array.cpp
  api/check.cpp
  api/completion.cpp
  api/context.cpp
  api/entry.cpp
  api/event.cpp
  api/graph.cpp
  api/kernel.cpp
  api/library.cpp
  api/loop.cpp
  api/memory.cpp
  api/module.cpp
  api/stream.cpp
  capture/capture.cpp
  capture/graph_resources.cpp
  capture/stream_capture.cpp
  check/accesses.cpp
  check/allocations.cpp
  check/call_site.cpp
  check/changes.cpp
  check/clock.cpp
  check/graphs.cpp
  check/history.cpp
  check/host_guard.cpp
  check/kernels.cpp
  check/order.cpp
  check/raw_calls.cpp
  check/reports.cpp
  check/sanitizer.cpp
  check/snapshot.cpp
  check/watch.cpp
  compile/cache.cpp
  compile/compile.cpp
  compile/includes.cpp
  device/allocation.cpp
  device/backend.cpp
  device/context.cpp
  device/device_wait.cpp
  graph/dot.cpp
  graph/external_events.cpp
  graph/graph.cpp
  graph/native.cpp
  graph/patch.cpp
  graph/version.cpp
  loop/backend_target.cpp
  loop/loop.cpp
  loop/own_engine.cpp
  memory/arena.cpp
  memory/buffer.cpp
  memory/capture_free_lists.cpp
  memory/drop_queue.cpp
  memory/free_list.cpp
  memory/growth.cpp
  memory/idle.cpp
  memory/ipc.cpp
  memory/managed.cpp
  memory/naming.cpp
  memory/pin.cpp
  memory/pool.cpp
  memory/reclaim.cpp
  memory/scratch.cpp
  memory/sharing.cpp
  memory/slab.cpp
  memory/statistics.cpp
  memory/stream_blocks.cpp
  memory/stream_order.cpp
  memory/supply.cpp
  runtime/exit.cpp
  runtime/open.cpp
  runtime/registry.cpp
  stream/event_pool.cpp
  stream/event_queries.cpp
  stream/fence.cpp
  stream/lifetime.cpp
  stream/marking.cpp
  stream/native_handles.cpp
  stream/native_streams.cpp
  stream/null_order.cpp
  stream/ordering.cpp
  stream/proxies.cpp
  stream/recording.cpp
  stream/stream.cpp
  stream/stream_set.cpp
  stream/submission.cpp
  stream/synchronize.cpp
  support/error.cpp
  support/file.cpp
  support/parallel_job.cpp
  support/process.cpp
  support/progress.cpp
  support/text.cpp
  support/threads.cpp
  support/wait.cpp
  timeline/deferral.cpp
  timeline/markers.cpp
  timeline/release_queue.cpp
  timeline/retirement.cpp
  timeline/timeline.cpp
  timeline/watchlist.cpp
  trace/host.cpp
  trace/profiler.cpp
  trace/trace.cpp
  trace/trace_file.cpp
  work/array_parts.cpp
  work/background_poller.cpp
  work/blocking_copy.cpp
  work/completion.cpp
  work/copy.cpp
  work/copy_workers.cpp
  work/fill.cpp
  work/for_each.cpp
  work/host_call.cpp
  work/host_writes.cpp
  work/kernel.cpp
  work/module.cpp
  work/module_image.cpp
  work/place.cpp
  work/staging.cpp
  work/volume.cpp)
add_library(rill::rill ALIAS rill)

target_include_directories(rill
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
  PRIVATE ${PROJECT_SOURCE_DIR})
find_path(NVTX_INCLUDE_DIR nvtx3/nvToolsExt.h
  HINTS ${CUDAToolkit_ROOT} ENV CUDA_HOME ENV CUDA_PATH PATHS /usr/local/cuda
  PATH_SUFFIXES include)
if(NVTX_INCLUDE_DIR)
  target_include_directories(rill SYSTEM PRIVATE ${NVTX_INCLUDE_DIR})
else()
  message(STATUS "rill: ranges do not reach NVIDIA's profilers, for lack of NVTX's headers (NVTX_INCLUDE_DIR)")
endif()
target_link_libraries(rill PRIVATE
  $<BUILD_INTERFACE:rill_batch> Threads::Threads ${CMAKE_DL_LIBS} $<BUILD_INTERFACE:rill_fmt> $<BUILD_INTERFACE:rill_warnings>)
# Each minor release may change the ABI, so a program that was built for another fails to load.
set_target_properties(rill PROPERTIES VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR} VISIBILITY_INLINES_HIDDEN ON)
if(BUILD_SHARED_LIBS)
  # Its threads and exit handlers outlive dlclose, hence nodelete.
  target_link_options(rill PRIVATE
    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map LINKER:-z,nodelete)
  set_property(TARGET rill APPEND PROPERTY LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)

  # A launch or a poll crosses many small files, and the driver leaves little in the caches.
  include(CheckIPOSupported)
  check_ipo_supported(RESULT has_ipo LANGUAGES CXX)
  if(has_ipo AND NOT DEFINED CMAKE_INTERPROCEDURAL_OPTIMIZATION)
    set_property(TARGET rill PROPERTY INTERPROCEDURAL_OPTIMIZATION_RELEASE ON)
  endif()
endif()
