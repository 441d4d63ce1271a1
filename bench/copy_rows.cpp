// Copies to and from ordinary memory, from the call until the data has landed.
#include <numeric>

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

void add_copy(const Target& target, bool upload, size_t bytes) {
  Group group{upload ? "upload_pageable" : "download_pageable", "bytes:" + std::to_string(bytes),
              "raw", target.is("cuda") ? 9 : 3};
  const auto memory = std::make_shared<Memory*>();
  group.surroundings = [=, &target] {
    auto made = std::make_shared<Memory>(target, bytes);
    *memory = made.get();
    return made;
  };
  const auto sampler = [bytes](auto copy) -> Sampler {
    return [bytes, copy] {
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
    group.add("raw_pinned", [=] { return raw_side(true); });
  }
  group.add("rill", [=] { return rill_side(false); });
  group.add("rill_blocking", [=] { return rill_side(true); });
  register_group(std::move(group));
}

}  // namespace

void add_copy_rows(const Target& target) {
  for (const bool upload : {true, false})
    for (const size_t bytes : {4 << 10, 1 << 20, 256 << 20}) add_copy(target, upload, bytes);
}

}  // namespace bench
