// The backend table over the HIP runtime.
#include "backends/backend.hpp"
#include "backends/hip/exit.hpp"
#include "backends/hip/table.hpp"

namespace rill::backends::rocm {
namespace {

void start(rill_driver_info& info) {
  load_runtime(info);
  await_handlers_at_exit();
}

}  // namespace
}  // namespace rill::backends::rocm

rill_backend rill::backends::hip() {
  rill_backend table{.size = sizeof table, .name = "hip", .load = load_entry<rocm::start>};
  rocm::add_device_functions(table);
  rocm::add_memory_functions(table);
  rocm::add_stream_functions(table);
  rocm::add_module_functions(table);
  rocm::add_graph_functions(table);
  return table;
}
