// A host backend whose free holds launches and allocations up while it waits, as CUDA's does.
#include <mutex>

#include "support/catch.hpp"
#include "support/waiting_kernel.hpp"

using namespace test;

namespace {

std::mutex driver_lock;
std::atomic<int> loads;

template <auto kFunction>
constexpr auto locked = [](auto... arguments) {
  const std::lock_guard lock(driver_lock);
  return (host_table().*kFunction)(arguments...);
};

int wait_for_device(void* context) {
  void* byte = nullptr;
  const int code = host_table().allocate(context, RILL_MEMORY_DEVICE, 1, &byte);
  return code ? code : host_table().deallocate(context, RILL_MEMORY_DEVICE, byte);
}

rill_backend holding_table(const char* name) {
  rill_backend table = host_table();
  table.name = name;
  table.allocate = locked<&rill_backend::allocate>;
  table.deallocate = locked<&rill_backend::deallocate>;
  table.launch = locked<&rill_backend::launch>;
  return table;
}

/// With the two things that CUDA's backend has against that.
rill::Context open_like_cuda() {
  static auto& unused = *new std::vector<void*>;  // the host's only free waits, so these stay
  rill_backend table = holding_table("like_cuda");
  table.deallocate_unused = [](void*, void* pointer) {
    const std::lock_guard lock(driver_lock);
    unused.push_back(pointer);
    return 0;
  };
  table.load_empty_module = [](void* context, void** module) {
    const std::lock_guard lock(driver_lock);
    ++loads;
    *module = context;
    return wait_for_device(context);
  };
  table.module_unload = [](void* context, void*) { return wait_for_device(context); };
  REQUIRE(rill_backend_register(&table) == RILL_OK);
  return rill::Context::open(table.name);
}

rill::Context like_cuda() {
  static const rill::Context context = open_like_cuda();
  return context;
}

}  // namespace

TEST_CASE("neither a free nor a wait for the device holds the program up") {
  const auto meanwhile = static_cast<Meanwhile>(GENERATE(range(0, kMeanwhiles)));
  CAPTURE(meanwhile);
  CHECK(gets_past_waiting_kernel(like_cuda(), meanwhile));
}

TEST_CASE("the stock of spare modules is refilled, with one load for each wait") {
  const rill::Context context = like_cuda();
  const int before = loads;
  for (int i = 0; i < 1000; ++i) context.synchronize();
  CHECK(std::abs(loads - before - 1000) <= 64);
}

TEST_CASE("control: a backend with only such a free is stuck behind a waiting kernel") {
  static const rill_backend table = holding_table("holding");
  static const rill_status registered = rill_backend_register(&table);
  REQUIRE(registered == RILL_OK);
  const Meanwhile meanwhile =
      GENERATE(Meanwhile::kContextWaitTimesOut, Meanwhile::kAnotherThreadWaitsForContext);
  CHECK_FALSE(gets_past_waiting_kernel(rill::Context::open(table.name), meanwhile, 500ms));
}
