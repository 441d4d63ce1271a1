#include "bench/target.hpp"

#include <algorithm>
#include <atomic>
#include <thread>

namespace bench {
namespace {

constexpr std::string_view kPtx = R"(
.version 6.0
.target sm_50
.address_size 64

.visible .entry work(.param .u64 nanoseconds, .param .u64 out) {
  .reg .u64 %end, %now, %address;
  .reg .pred %early;
  ld.param.u64 %end, [nanoseconds];
  ld.param.u64 %address, [out];
  mov.u64 %now, %globaltimer;
  add.u64 %end, %end, %now;
spin:
  mov.u64 %now, %globaltimer;
  setp.lt.u64 %early, %now, %end;
  @%early bra spin;
  st.u64 [%address], %now;
  ret;
}

.visible .entry hold(.param .u64 word) {
  .reg .u64 %end, %now, %address, %value;
  .reg .pred %closed;
  ld.param.u64 %address, [word];
  mov.u64 %end, %globaltimer;
  add.u64 %end, %end, 2000000000;
spin:
  mov.u64 %now, %globaltimer;
  ld.volatile.u64 %value, [%address];
  setp.eq.u64 %closed, %value, 0;
  setp.lt.and.u64 %closed, %now, %end, %closed;
  @%closed bra spin;
  ret;
}
)";

void host_work(uint64_t nanoseconds, uint64_t* out) {
  for (const double end = now_ns() + static_cast<double>(nanoseconds); now_ns() < end;) {
  }
  std::atomic_ref(*out).store(static_cast<uint64_t>(now_ns()));
}

void host_hold(uint64_t* word) {
  for (const double end = now_ns() + 2e9; std::atomic_ref(*word).load() == 0 && now_ns() < end;)
    std::this_thread::sleep_for(std::chrono::microseconds(500));
}

rill::BackendInfo backend_of(rill::Context context) {
  const auto backends = rill::list_backends();
  return *std::find_if(backends.begin(), backends.end(),
                       [name = std::string(context.info().backend)](
                           const rill::BackendInfo& backend) { return name == backend.name; });
}

}  // namespace

Streams::Streams(rill::Context context, size_t count, rill::Ordering ordering) {
  while (size() < count) static_cast<void>(emplace_back(context, ordering).record());
  synchronize();
}

Streams::~Streams() {
  const rill::Context context = empty() ? rill::Context() : front().context();
  clear();
  if (context) rill_context_synchronize(context.handle(), nullptr);
}

Target::Target() : backend(backend_of(context)) {
  if (is("cuda")) {
    const rill::Module module = rill::Module::load(context, kPtx.data(), kPtx.size());
    work_ = module.kernel("work");
    hold_ = module.kernel("hold");
    Handle raw_module = nullptr;
    check(vendor->module_load(&raw_module, kPtx.data()));
    check(vendor->module_kernel(&raw_work_, raw_module, "work"));
    check(vendor->module_kernel(&raw_hold_, raw_module, "hold"));
  } else if (context.info().capabilities & RILL_CAPABILITY_HOST_KERNELS) {
    work_ = rill::Kernel::host(context, host_work);
    hold_ = rill::Kernel::host(context, host_hold);
  }
}

}  // namespace bench
