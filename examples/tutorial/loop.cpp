// The tutorial's last program: the race mended, a loop, and a range for the trace.
#include "heat.hpp"

int main() {
  const rill::Context gpu = rill::open_for_kernels();
  const rill::Stream solve{gpu, "solve"}, output{gpu, "output"};
  rill::Buffer<double> u{solve, kCells}, next{solve, kCells};
  const rill::Buffer<double> frame{gpu, kCells, rill::MemoryKind::pinned};
  start(solve, u);

  rill::Loop loop{solve};
  for (size_t done = 0; done < kSteps; done += kStepsPerFrame) {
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
  rill::declare_host_access(rill::reads(frame));  // RILL_CHECK cannot see the host's own reads
  std::printf("the peak is %.5f\n", frame[0]);
  std::printf("%s\n", loop.info().reason);
}
