// The sum of an array of ones, which the host reads.
#pragma once

#include "bench/target.hpp"

namespace bench {

struct Summand {
  static constexpr size_t kSmall = 16384, kLarge = size_t{1} << 27;
  struct Way {
    const char* name;
    double (*sum)(Summand&);
  };

  rill::Stream stream;
  size_t count;
  rill::Buffer<double> values{stream, count};
  // For the baseline, which need not allocate.
  rill::Buffer<char> workspace{stream, 1 << 20};
  rill::Buffer<double> on_device{stream, 1}, pinned{stream, 1, rill::MemoryKind::pinned};
  // A sample is one step of the eager loop, so that the drop-in batches only what asks for that.
  rill::Loop eager{stream, rill::LoopMode::eager}, batched{stream, rill::LoopMode::graph};
};

/// The first way is the baseline.
void add_sum_group(const Target& target, const char* family, const std::string& parameters,
                   size_t count, const std::vector<Summand::Way>& ways);
void add_cuda_sum_rows(const Target& target);

}  // namespace bench
