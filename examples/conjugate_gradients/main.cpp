// Conjugate gradients: times each way of running the iterations, and checks its solution.
//
//   conjugate_gradients SIDE...
#include <algorithm>
#include <cmath>

#include "common/common.hpp"
#include "conjugate_gradients/solver.hpp"

namespace cg {
namespace {

constexpr int kLongestSide = 46340;  // BLAS counts the cells in an int

double relative_residual(const std::vector<double>& u, size_t side) {
  double sum = 0;
  for (size_t y = 0; y < side; ++y)
    for (size_t x = 0; x < side; ++x) sum += std::pow(1 - laplacian(u.data(), side, x, y), 2);
  return std::sqrt(sum) / static_cast<double>(side);
}

void compare(rill::StreamRef stream, const Dot& dot, size_t side) {
  const rill::Buffer<double> solution{stream.context(), side * side};
  std::vector<Solver> solvers = raw_solvers(side, solution.data());
  for (const auto& way : {std::pair{"rill_eager", Steps::eager},
                          {"rill_loop", Steps::loop},
                          {"rill_keyed", Steps::keyed}})
    solvers.push_back(
        {way.first, [&, way] { return solve(stream, dot, side, solution.data(), way.second); }});
  for (Solver& fused : fused_solvers(stream, side, solution.data()))
    solvers.push_back(std::move(fused));

  // The solvers take turns, so a drift in the machine's speed reaches them all alike.
  const int rounds = side <= 512 ? 11 : 3;
  std::vector<std::vector<double>> times(solvers.size());
  std::vector<double> u(solution.size());
  for (int round = 1; round <= rounds; ++round)
    for (size_t row = 0; row < solvers.size(); ++row) {
      const auto start = std::chrono::steady_clock::now();
      const int iterations = solvers[row].solve();
      const auto stop = std::chrono::steady_clock::now();
      times[row].push_back(std::chrono::duration<double, std::milli>(stop - start).count());
      if (round < rounds) continue;

      stream.copy_blocking(u, solution);
      const double residual = relative_residual(u, side);
      std::ranges::sort(times[row]);
      std::printf("%-32s %10.2f %10d %10.1e\n",
                  ("cg/" + solvers[row].name + "/side:" + std::to_string(side)).c_str(),
                  times[row][rounds / 2], iterations, residual);
      if (!(residual < 10 * kTolerance))
        throw std::runtime_error(solvers[row].name + " gave a wrong solution");
    }
}

}  // namespace
}  // namespace cg

int main(int argc, char** argv) {
  return example::run([&] {
    if (argc < 2) throw std::invalid_argument("give the side of the grid, in cells");
    const rill::Context device = cg::open_device();
    const rill::ContextScope current = device.enter();  // for the raw solvers
    const rill::Stream stream{device, "solve"};
    const cg::Dot dot = cg::open_blas(device);
    std::printf("on %s\n%-32s %10s %10s %10s\n", device.info().name, "", "median ms", "iterations",
                "residual");
    for (int i = 1; i < argc; ++i) {
      const int side = example::positive_number("the side", argv[i]);
      if (side > cg::kLongestSide)
        throw std::invalid_argument("the side can be at most " + std::to_string(cg::kLongestSide));
      cg::compare(stream, dot, side);
    }
  });
}
