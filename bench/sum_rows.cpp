// rill::sum on the host, beside an OpenMP reduction.
#include <rill/reduce.hpp>

#include "bench/sum.hpp"

namespace bench {

void add_sum_group(const Target& target, const char* family, const std::string& parameters,
                   size_t count, const std::vector<Summand::Way>& ways) {
  const auto shared = std::make_shared<std::weak_ptr<Summand>>();
  const int calls = count < 1 << 20 ? 200 : target.is("host") ? 1 : 10;
  Group group{family, parameters, ways.front().name, 15};
  group.surroundings = [shared, count, &target] {
    std::shared_ptr<Summand> summand(new Summand{rill::Stream(target.context), count},
                                     [&target](Summand* used) {
                                       delete used;
                                       rill_context_trim(target.context.handle(), nullptr);
                                     });
    summand->stream.fill_blocking(summand->values, 1);
    *shared = summand;
    return summand;
  };
  for (const Summand::Way& way : ways)
    group.add(way.name, [=]() -> Sampler {
      return [=, summand = shared->lock()]() -> Sample {
        const auto sum = [&] {
          if (way.sum(*summand) != static_cast<double>(count))
            throw std::runtime_error("a sum is wrong");
        };
        double time = 0;
        summand->eager.run([&] { time = time_batches(1, calls, sum, [] {}); });
        return {time, {{"GB/s", static_cast<double>(sizeof(double) * count) / time}}};
      };
    });
  register_group(std::move(group));
}

void add_sum_rows(const Target& target) {
#ifdef RILL_BENCH_TOOLKIT
  if (target.is("cuda")) add_cuda_sum_rows(target);
#endif
#ifdef _OPENMP
  const auto by_hand = [](Summand& summand) {
    const double* values = summand.values.data();
    double total = 0;
#pragma omp parallel for simd reduction(+ : total)
    for (size_t i = 0; i < summand.count; ++i) total += values[i];
    return total;
  };
  const auto with_rill = [](Summand& summand) {
    const double* values = summand.values.data();
    return rill::sum(summand.stream, summand.count, [values](size_t i) { return values[i]; }).get();
  };
  if (target.is("host"))
    add_sum_group(target, "sum", "", Summand::kLarge, {{"openmp", by_hand}, {"rill", with_rill}});
#endif
}

}  // namespace bench
