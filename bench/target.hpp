// The device being measured, and the work that both sides give it.
#pragma once

#include <sched.h>

#include "bench/harness.hpp"
#include "bench/vendor.hpp"

namespace bench {

/// rill streams that have each been used. They are gone from the driver when this is.
struct Streams : std::vector<rill::Stream> {
  Streams(rill::Context context, size_t count, rill::Ordering ordering = rill::Ordering::none);
  ~Streams();
  Streams(const Streams&) = delete;
  Streams& operator=(const Streams&) = delete;

  void synchronize() const {
    for (const rill::Stream& stream : *this) stream.synchronize();
  }
};

class Target {
 public:
  Target();

  bool is(std::string_view name) const { return name == backend.name; }
  /// HIP takes kernels only as code objects for one GPU, so there a task is a 4-byte fill.
  bool has_kernels() const { return static_cast<bool>(work_); }

  /// A kernel that spins for `nanoseconds`, then writes the device's clock to `out`.
  void task(rill::StreamRef stream, uint64_t nanoseconds, uint64_t* out) const {
    if (has_kernels())
      stream.launch(work_, {1, 1}, nanoseconds, out);
    else
      stream.fill(word_, 1);
  }
  void task(Handle stream, uint64_t nanoseconds, uint64_t* out) const {
    void* arguments[] = {&nanoseconds, &out};
    check(has_kernels() ? vendor->launch(raw_work_, 1, 1, 1, 1, 1, 1, 0, stream, arguments, nullptr)
                        : vendor->fill(word_.data(), 1, 1, stream));
  }
  template <class Stream>
  void task(const Stream& stream, uint64_t nanoseconds = 0) const {
    task(stream, nanoseconds, stamp_.data());
  }
  /// A kernel that stores `value` in each of `count` doubles, a thread each. Only on CUDA.
  void fill_doubles(Handle stream, double* to, uint64_t count, double value) const {
    void* arguments[] = {&to, &count, &value};
    check(vendor->launch(raw_fill_, (count + 255) / 256, 1, 1, 256, 1, 1, 0, stream, arguments,
                         nullptr));
  }

  /// A kernel that spins until the pinned word is not 0, or for 2 s.
  void hold(rill::StreamRef stream, uint64_t* word) const { stream.launch(hold_, {1, 1}, word); }
  void hold(Handle stream, uint64_t* word) const {
    void* arguments[] = {&word};
    check(vendor->launch(raw_hold_, 1, 1, 1, 1, 1, 1, 0, stream, arguments, nullptr));
  }

  const rill::Context context = rill::Context::open();
  const rill::ContextScope current = context.enter();
  const rill::BackendInfo backend;
  const std::optional<Vendor> vendor = load_vendor(backend), dropin = load_dropin(backend);

 private:
  rill::Buffer<int> word_{context, 1};
  rill::Buffer<uint64_t> stamp_{context, 1};
  rill::Kernel work_, hold_;
  Handle raw_work_ = nullptr, raw_hold_ = nullptr, raw_fill_ = nullptr;
};

/// The wall time until each of `count` threads has run `body` with its number, starting together.
double time_threads(const Target& target, size_t count, const std::function<void(size_t)>& body);

/// Pins the calling thread, and the threads that it starts, to the core that it is on.
class OneCore {
 public:
  OneCore();
  ~OneCore();
  OneCore(const OneCore&) = delete;
  OneCore& operator=(const OneCore&) = delete;

 private:
  cpu_set_t before_;
};

inline constexpr size_t kStreamCounts[] = {1, 16, 256, 4096};

/// The shape of the LUMI report.
struct LumiShape {
  unsigned devices = 1, streams = 256, events = 5000, iterations = 6;
};

void add_stream_rows(const Target& target);
void add_lumi_rows(const Target& target, const LumiShape& shape);
void add_scratch_rows(const Target& target);
void add_pool_rows(const Target& target);
void add_completion_rows(const Target& target);
void add_wait_rows(const Target& target);
void add_copy_rows(const Target& target);
void add_kernel_rows(const Target& target);
void add_sum_rows(const Target& target);
void add_chain_rows(const Target& target);
void add_loop_rows(const Target& target);

}  // namespace bench
