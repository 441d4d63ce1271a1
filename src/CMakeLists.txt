set(backends
  backends/vendor_library.cpp
  backends/cuda/cuda.cpp
  backends/cuda/driver.cpp
  backends/hip/capture.cpp
  backends/hip/hip.cpp
  backends/hip/runtime.cpp
  backends/hip/topology.cpp
  backends/hip/work.cpp
  backends/host/capture.cpp
  backends/host/device.cpp
  backends/host/graph.cpp
  backends/host/host.cpp
  backends/host/memory.cpp
  backends/host/pool.cpp
  backends/host/stream.cpp)
list(TRANSFORM backends PREPEND ${PROJECT_SOURCE_DIR}/)

add_library(rill
  ${backends}
  allocation.cpp
  arena.cpp
  buffer.cpp
  capture.cpp
  capture_book.cpp
  completion.cpp
  context.cpp
  copy.cpp
  copy_workers.cpp
  deferred.cpp
  error.cpp
  event.cpp
  event_pool.cpp
  fence.cpp
  graph.cpp
  holdings.cpp
  host_call.cpp
  legacy.cpp
  module.cpp
  module_image.cpp
  ordering.cpp
  process.cpp
  profiler.cpp
  progress.cpp
  reclaim.cpp
  registry.cpp
  scratch.cpp
  service.cpp
  staging.cpp
  stream.cpp
  stream_set.cpp
  submission.cpp
  supply.cpp
  timeline.cpp
  trace.cpp
  trace_file.cpp
  wait.cpp
  api/completion.cpp
  api/context.cpp
  api/event.cpp
  api/graph.cpp
  api/library.cpp
  api/memory.cpp
  api/module.cpp
  api/stream.cpp)
add_library(rill::rill ALIAS rill)

target_include_directories(rill
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
  PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(rill PRIVATE Threads::Threads ${CMAKE_DL_LIBS} $<BUILD_INTERFACE:rill_warnings>)
set_target_properties(rill PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0 VISIBILITY_INLINES_HIDDEN ON)
if(BUILD_SHARED_LIBS)
  # Its threads and exit handlers outlive dlclose, hence nodelete.
  target_link_options(rill PRIVATE
    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map LINKER:-z,nodelete)
  set_property(TARGET rill APPEND PROPERTY LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
endif()
