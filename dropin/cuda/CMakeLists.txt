add_dropin(cuda
  captures.cpp
  checking.cpp
  commands.cpp
  context.cpp
  driver.cpp
  functions.cpp
  lifetimes.cpp
  mode.cpp
  objects.cpp
  ordering.cpp
  report.cpp
  roles.cpp
  routes.cpp
  scopes.cpp
  target.cpp
  waits.cpp)
target_link_libraries(rill_cuda_dropin PRIVATE rill_batch)
target_compile_definitions(rill_cuda_dropin PRIVATE
  RILL_LIBRARY="librill.so.${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}")
# This reaches thread-local variables without a call, and still lets dlopen load the drop-in.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)  # on aarch64 it is the default
  target_compile_options(rill_cuda_dropin PRIVATE $<$<CXX_COMPILER_ID:GNU>:-mtls-dialect=gnu2>)
endif()
if(RILL_SANITIZE)
  target_compile_definitions(rill_cuda_dropin PRIVATE RILL_SANITIZED)
endif()
