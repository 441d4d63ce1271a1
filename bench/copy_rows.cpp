// Copies to and from pageable memory, from the call until the data has landed, and fills.
#include <numeric>
#include <thread>

#include "bench/target.hpp"

namespace bench {
namespace {

struct Memory {
  Memory(const Target& target, size_t bytes)
      : device(target.context, bytes),
        pinned(target.context, bytes, rill::MemoryKind::pinned),
        ordinary(bytes) {
    std::iota(ordinary.begin(), ordinary.end(), 0);
    std::copy(ordinary.begin(), ordinary.end(), pinned.data());
  }

  rill::Buffer<unsigned char> device, pinned;
  std::vector<unsigned char> ordinary;
};

enum class Setting { plain, one_core, paced };

/// The process's processor time for each copy, with one each millisecond.
template <class Copy>
Sample cpu_when_paced(Copy copy) {
  constexpr int kCopies = 30;
  const double start = cpu_ns(CLOCK_PROCESS_CPUTIME_ID);
  auto next = std::chrono::steady_clock::now();
  for (int i = 0; i < kCopies;
       ++i, std::this_thread::sleep_until(next += std::chrono::milliseconds(1)))
    copy();
  const double each = (cpu_ns(CLOCK_PROCESS_CPUTIME_ID) - start) / kCopies;
  return {each, {{"percent_of_core", each / 1e4}}};
}

void add_copy(const Target& target, bool upload, size_t bytes, Setting setting = Setting::plain) {
  const char* const suffixes[] = {"_pageable", "_one_core", "_paced_cpu"};
  Group group{std::string(upload ? "upload" : "download") + suffixes[static_cast<int>(setting)],
              "bytes:" + std::to_string(bytes), "raw",
              target.is("cuda") ? (setting == Setting::one_core || bytes <= 1 << 20 ? 21 : 9) : 3};
  const auto memory = std::make_shared<Memory*>();
  group.surroundings = [=, &target] {
    auto made = std::make_shared<Memory>(target, bytes);
    *memory = made.get();
    return made;
  };
  const auto sampler = [=](auto copy) -> Sampler {
    return [=] {
      if (setting == Setting::paced) return cpu_when_paced(copy);
      std::optional<OneCore> pinned;
      if (setting == Setting::one_core) pinned.emplace();
      const double time = time_batches(bytes > 1 << 20 ? 1 : 20, 1, copy, [] {});
      return Sample(time, {{"GB/s", static_cast<double>(bytes) / time}});
    };
  };
  const auto raw_side = [=, &target](bool pinned) {
    return sampler([=, raw = std::make_shared<RawObjects>(*target.vendor, 1, 0)] {
      unsigned char *host = pinned ? (*memory)->pinned.data() : (*memory)->ordinary.data(),
                    *device = (*memory)->device.data();
      check(upload ? raw->vendor.upload(device, host, bytes, raw->streams[0])
                   : raw->vendor.download(host, device, bytes, raw->streams[0]));
      raw->synchronize();
    });
  };
  const auto rill_side = [=, &target](bool blocking) {
    return sampler([=, streams = std::make_shared<Streams>(target.context, 1)] {
      const auto host = rill::unowned((*memory)->ordinary), device = (*memory)->device.span();
      const auto to = upload ? device : host, from = upload ? host : device;
      if (blocking) return streams->front().copy_blocking(to, from);
      streams->front().copy(to, from);
      streams->synchronize();
    });
  };
  if (target.vendor) {
    group.add("raw", [=] { return raw_side(false); });
    if (setting == Setting::plain) group.add("raw_pinned", [=] { return raw_side(true); });
  }
  group.add("rill", [=] { return rill_side(false); });
  group.add("rill_blocking", [=] { return rill_side(true); });
  if (upload)
    group.add("rill_snapshot", [=, &target] {
      return sampler([=, streams = std::make_shared<Streams>(target.context, 1)] {
        streams->front().copy((*memory)->device, rill::snapshot((*memory)->ordinary));
        streams->synchronize();
      });
    });
  register_group(std::move(group));
}

/// The time for one of many fills, to completion.
void add_fill(const Target& target, size_t count) {
  Group group{"fill_doubles", "count:" + std::to_string(count), "kernel",
              target.is("cuda") ? 15 : 1};
  const auto side = [&target, count](bool by_kernel) -> Sampler {
    return [=, &target, streams = std::make_shared<Streams>(target.context, 1),
            values = std::make_shared<rill::Buffer<double>>(target.context, count)] {
      const int fills = target.is("cuda") ? 50 : 2;
      Handle native = by_kernel ? streams->front().lend().native() : nullptr;
      const double start = now_ns();
      for (int i = 0; i < fills; ++i)
        by_kernel ? target.fill_doubles(native, values->data(), count, 1.5)
                  : streams->front().fill(*values, 1.5);
      streams->synchronize();
      return (now_ns() - start) / fills;
    };
  };
  if (target.is("cuda")) group.add("kernel", [=] { return side(true); });
  group.add("rill", [=] { return side(false); });
  register_group(std::move(group));
}

}  // namespace

void add_copy_rows(const Target& target) {
  for (const bool upload : {true, false})
    for (const size_t bytes : {4 << 10, 64 << 10, 256 << 10, 1 << 20, 256 << 20})
      add_copy(target, upload, bytes);
  for (const bool upload : {true, false})
    for (const size_t bytes : {1 << 20, 64 << 20})
      add_copy(target, upload, bytes, Setting::one_core);
  add_copy(target, true, 2 << 20, Setting::paced);
  for (const size_t count : {1001, 1 << 20, 1 << 24}) add_fill(target, count);
}

}  // namespace bench
