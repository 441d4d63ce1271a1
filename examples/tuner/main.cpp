// Finds the fastest correct configuration of a matrix product.
//
//   tuner ORDER [MILLISECONDS for each configuration]
#include <random>
#include <rill/timing.hpp>

#include "common/common.hpp"
#include "tuner/configurations.hpp"

namespace {

/// The kernels of multiply.cu for the host, where the two sizes block the loops.
template <int kTile, int kCells>
void multiply(float* c, const float* a, const float* b, int order) {
  const size_t n = order;
  for (size_t top = 0; top < n; top += kCells)
    for (size_t left = 0; left < n; left += kTile)
      for (size_t k = 0; k < n; ++k)
        for (size_t y = top; y < std::min(top + kCells, n); ++y)
          for (size_t x = left; x < std::min(left + kTile, n); ++x)
            c[y * n + x] += a[y * n + k] * b[k * n + x];
}

struct Configuration {
  const char* name;
  int tile, cells;
  void (*on_host)(float*, const float*, const float*, int);
};

#define DESCRIBE(tile, cells) \
  Configuration{"multiply_" #tile "_" #cells, tile, cells, multiply<tile, cells>},
constexpr std::array kConfigurations{TUNER_CONFIGURATIONS(DESCRIBE)};

/// The buffers are made and uploaded once, and serve every configuration.
class Bench {
 public:
  Bench(rill::Context context, int n)
      : n_(n),
        cells_(size_t(n) * n),
        stream_(context, "tuner"),
        gpu_code_(example::is_host(context) ? rill::Module()
                                            : example::load_gpu_code(context, "tuner")),
        inputs_(context, 3 * cells_),
        c_(context, cells_),
        result_(context, cells_, rill::MemoryKind::pinned) {
    // Small whole numbers, so that the sums are exact in any order.
    const rill::Buffer<float> pinned(context, inputs_.size(), rill::MemoryKind::pinned);
    std::minstd_rand random(1);
    float* values = pinned.data();
    std::generate_n(values, pinned.size(), [&] { return float(random() % 7) - 3; });
    stream_.copy(inputs_, pinned);  // the reference is computed while this runs

    expected_.assign(values + 2 * cells_, values + 3 * cells_);
    for (size_t y = 0; y < size_t(n); ++y)
      for (size_t k = 0; k < size_t(n); ++k)
        for (size_t x = 0; x < size_t(n); ++x)
          expected_[y * n + x] += values[y * n + k] * values[cells_ + k * n + x];
  }

  /// Throws rill::Error if the device refuses the configuration, or if it is too slow.
  rill::Measurement time(const Configuration& configuration, std::chrono::milliseconds limit) {
    stream_.synchronize();  // the last one may have run out of time, and must not use up ours
    const rill::Kernel kernel =
        gpu_code_
            ? gpu_code_.kernel(configuration.name)
            : rill::Kernel::host(stream_.context(), configuration.on_host, configuration.name);
    const int blocks = (n_ + configuration.tile - 1) / configuration.tile;
    const int threads = configuration.tile / configuration.cells;
    const auto launch = [&] {
      stream_.launch(kernel, {{blocks, blocks}, {threads, threads}}, c_, input(0), input(1), n_);
    };

    rill::MeasureOptions options;
    options.reset = [&] { stream_.copy(c_, input(2)); };  // the kernel adds to c
    options.cache = rill::Cache::flushed;
    if (example::is_host(stream_.context())) options.flush_bytes = 16 << 20;
    options.deadline = limit;
    rill::Measurement measurement = rill::measure(stream_, launch, options);

    options.reset();
    launch();
    stream_.copy_blocking(result_, c_);
    if (!std::equal(expected_.begin(), expected_.end(), result_.data()))
      throw std::runtime_error(std::string(configuration.name) + " gave a wrong product");
    return measurement;
  }

 private:
  /// a, b, and the first value of c.
  rill::Span<float> input(size_t which) const { return inputs_.subspan(which * cells_, cells_); }

  int n_;
  size_t cells_;
  rill::Stream stream_;
  rill::Module gpu_code_;
  rill::Buffer<float> inputs_, c_, result_;
  std::vector<float> expected_;
};

void tune(int n, std::chrono::milliseconds limit) {
  const rill::Context context = rill::Context::open();
  Bench bench(context, n);
  std::printf("order %d on %s\n%-16s %12s %12s %6s %10s\n", n, context.info().name, "", "median us",
              "spread us", "runs", "GFLOP/s");
  const char* best = nullptr;
  auto best_time = rill::Measurement::Duration::max();
  for (const Configuration& configuration : kConfigurations) {
    try {
      const rill::Measurement time = bench.time(configuration, limit);
      std::printf("%-16s %12.2f %12.2f %6zu %10.1f\n", configuration.name, time.median.count(),
                  time.spread.count(), time.samples.size(), 2e-3 * n * n * n / time.median.count());
      if (time.median >= best_time) continue;
      best = configuration.name;
      best_time = time.median;
    } catch (const rill::Error& error) {
      if (error.status() != RILL_ERROR_INVALID_ARGUMENT && error.status() != RILL_ERROR_TIMEOUT)
        throw;
      std::printf("%-16s skipped: %s\n", configuration.name, error.what());
    }
  }
  if (!best) throw std::runtime_error("no configuration could be timed");
  std::printf("best: %s\n", best);
}

}  // namespace

int main(int argc, char** argv) {
  return example::run([&] {
    if (argc != 2 && argc != 3)
      throw std::invalid_argument(
          "give the matrices' order, and perhaps the milliseconds for each configuration");
    const int limit = argc == 3 ? example::positive_number("the time limit", argv[2]) : 2000;
    tune(example::positive_number("the order", argv[1]), std::chrono::milliseconds(limit));
  });
}
