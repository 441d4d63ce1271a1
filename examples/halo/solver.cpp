#include "halo/solver.hpp"

#include "common/common.hpp"
#include "halo/exchange.hpp"

namespace halo {

void diffuse(double* to, const double* from, int pitch, Box box) {
  for (size_t y = box.y; y < size_t(box.y) + box.height; ++y)
    for (size_t x = box.x; x < size_t(box.x) + box.width; ++x)
      to[y * pitch + x] = diffused(from + y * pitch + x, pitch);
}

Solution solve(rill::Context context, const Block& block, std::vector<double> field, int steps) {
  const rill::Kernel kernel = example::is_host(context)
                                  ? rill::Kernel::host(context, diffuse, "diffuse")
                                  : example::load_gpu_code(context, "halo").kernel("diffuse");
  const rill::Stream compute(context, "compute");
  const std::array<rill::Buffer<double>, 2> fields{
      {{context, field.size()}, {context, field.size()}}};

  // The fields swap roles, so even and odd steps have their own graphs.
  std::array<rill::Graph, 2> interior, edges;
  for (const int from : {0, 1}) {
    const auto update = [&](const Box& box) {
      const size_t blocks = (size_t(box.width) * box.height + 255) / 256;
      compute.launch(kernel, {blocks, 256}, fields[1 - from], fields[from], block.pitch(), box);
    };
    interior[from] = compute.capture([&] { update(block.interior()); });
    edges[from] = compute.capture([&] {
      for (int side = 0; side < kSides; ++side) update(block.edge(side));
    });
  }

  Exchange exchange(context, block);
  compute.copy(fields[0], rill::unowned(field));
  for (int step = 0; step < steps; ++step) {
    const int from = step % 2;
    exchange.start(compute, fields[from].span());
    interior[from].launch(compute);
    compute.synchronize();  // the exchange goes on meanwhile, in its hook
    exchange.finish(compute);
    edges[from].launch(compute);
  }
  compute.copy_blocking(field, fields[steps % 2]);
  return {std::move(field), exchange.received_in_hook()};
}

}  // namespace halo
