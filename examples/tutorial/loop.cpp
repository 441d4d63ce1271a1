// The tutorial's last program: the race mended, a loop, and a range for the trace.
#include <chrono>
#include <cstdlib>

#include "heat.hpp"

int main(int count, char** arguments) {
  const size_t frames = count > 1 ? std::strtoul(arguments[1], nullptr, 10) : 1000;
  if (frames == 0 || frames > 1'000'000) {
    std::fputs("the argument is the number of frames, from 1 to 1000000\n", stderr);
    return 2;
  }
  const rill::Context gpu = rill::open_for_kernels();
  const rill::Stream solve{gpu, "solve"}, output{gpu, "output"};
  rill::Buffer<double> u{solve, kCells}, next{solve, kCells};
  const rill::Buffer<double> frame{gpu, kCells, rill::MemoryKind::pinned};
  start(solve, u);

  rill::Loop loop{solve};
  const auto begin = std::chrono::steady_clock::now();
  for (size_t done = 0; done < frames; ++done) {
    advance(solve, next, u);  // this overlaps the last frame's copy, since both only read u
    std::swap(u, next);
    solve.wait(output);  // the next step overwrites what that copy reads
    loop.run([&] {
      for (size_t step = 1; step < kStepsPerFrame; ++step) {
        advance(solve, next, u);
        std::swap(u, next);
      }
    });
    output.wait(solve);
    const rill::Range range = output.range("frame");
    output.copy(frame, u);
  }

  output.synchronize();
  const std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - begin;
  rill::declare_host_access(rill::reads(frame));  // RILL_CHECK cannot see the host's own reads
  std::printf("the peak is %.5f\n", frame[0]);
  std::printf("%.2f us a step; %s\n", time.count() / (frames * kStepsPerFrame), loop.info().reason);
}
