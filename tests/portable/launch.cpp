// rill::launch of __global__ functions.
#include "portable/kernels.hpp"
#include "support/catch.hpp"
#include "support/child.hpp"
#include "support/rig.hpp"

using namespace test;

#define NEEDS_GPU() SKIP_IF(on("host"), "a __global__ function needs a GPU")

TEST_CASE("launch converts its arguments, eagerly and in a capture") {
  NEEDS_GPU();
  const rill::Stream stream{device()};
  const rill::Buffer<double> x{stream, 64}, y{stream, 64};
  // The kernels' first use is in the capture.
  const rill::Graph graph = stream.capture(
      [&] {
        portable::through_scratch(stream, x);
        portable::scale(stream, {2, 32}, y, x, 2);
      },
      rill::CaptureMode::global);
  graph.launch(stream);
  portable::scale(stream, {4, 16}, x, y, 3);
  CHECK(download(stream, x) == std::vector<double>(64, 46));
}

TEST_CASE("launch declares the use of a buffer on a second stream") {
  NEEDS_GPU();
  const Gate gate;
  const rill::Stream first{device()}, second{device()};
  const rill::Buffer<double> y{second, 1};
  portable::scale(second, {1, 1}, y, y, 0);
  first.fill_blocking(rill::Buffer<double>{first, 1}, 0);
  gate.hold(first);
  first.fill(rill::Buffer<double>{first, 1}, 0);  // the block's last owner
  const rill::Buffer<double> x{first, 1};
  portable::scale(second, {1, 1}, y, x, 0);
  CHECK(stays_pending(second.record()));
  gate.open();
  CHECK(download(second, y)[0] == 1);
}

TEST_CASE("RILL_CHECK takes an argument's direction from the kernel's parameter") {
  const test::Outcome outcome = test::run_case("child: directions", {"RILL_CHECK=1"});
  INFO(outcome.out << outcome.err);
  CHECK(outcome.status == 0);
  CHECK(test::contains(outcome.out, "All tests passed"));
  CHECK(outcome.err.starts_with("rill: RILL_CHECK saw"));
  CHECK(std::ranges::count(outcome.err, '\n') == 1);
}

TEST_CASE("child: directions", "[.]") {
  REQUIRE(rill::is_checking());
  NEEDS_GPU();
  ReportedErrors errors;
  const rill::Stream first{device()}, second{device()};
  const rill::Buffer<double> x{device(), 1}, y{device(), 1}, z{device(), 1};
  portable::scale(first, {1, 1}, y, x, 0);
  portable::scale(second, {1, 1}, z, x, 0);
  portable::through_scratch(second, z);
  CHECK(rill::clear_reports() == 0);
  portable::scale(second, {1, 1}, z, y, 0);
  CHECK(rill::clear_reports() == 1);
  CHECK(contains(errors.messages().at(0), "writes them on stream"));
}

TEST_CASE("a bad launch throws at once, with the kernel's name, and the stream goes on") {
  NEEDS_GPU();
  const rill::Stream stream{device()};
  const rill::Buffer<double> x{stream, 1};
  stream.fill(x, 1);
  for (const rill::LaunchConfig& config :
       {rill::LaunchConfig{0, 1}, rill::LaunchConfig{1, 4096}, rill::LaunchConfig{1, 1, 1 << 24},
        rill::clustered({3, 1}, 2), rill::cooperative({1 << 24, 64})}) {
    const rill::Error error = error_of([&] { portable::scale(stream, config, x, x, 2); });
    CAPTURE(error.what(), config.shape.grid.x, config.shape.block.x);
    CHECK(error.status() != RILL_OK);
    CHECK(contains(error.what(), "portable::scaled<double>"));
  }
  portable::scale(stream, {1, 1}, x, x, 2);
  CHECK(download(stream, x)[0] == 3);
}

TEST_CASE("a __global__ function on the host backend is a named error") {
  SKIP_IF(portable::built_for() == "host", "this compiler has no __global__");
  const rill::Stream stream{rill::Context::open("host")};
  const rill::Buffer<double> x{stream, 1};
  CHECK_FAILS(WRONG_DEVICE, portable::scale(stream, {1, 1}, x, x, 2));
}

TEST_CASE("a __global__ function tells its name, registers and occupancy") {
  NEEDS_GPU();
  const rill::Kernel kernel = portable::scale_kernel(device());
  const rill::KernelInfo info = kernel.info();
  CHECK(std::string_view(info.name) == "portable::scaled<double>");
  CHECK(info.native);
  CHECK(info.registers > 0);
  CHECK(info.shared_bytes == 0);
  CHECK(kernel.occupancy(64) > kernel.occupancy(64, 32 << 10));
  CHECK(kernel.handle() == portable::scale_kernel(device()).handle());
}

TEST_CASE("the blocks of a cooperative launch and of a cluster wait for each other") {
  SKIP_IF(!on("cuda"), "the software device runs blocks one after another");
  const bool captured = GENERATE(false, true);
  const rill::Stream stream{device()};
  const rill::Buffer<int> own{stream, 4}, got{stream, 4};
  const auto result_of = [&](auto body) {
    captured ? stream.capture(body).launch(stream) : body();
    return download(stream, got);
  };
  CHECK(result_of([&] {
          portable::pass_around_grid(stream, rill::cooperative({4, 1}), own.data(), got.data());
        }) == std::vector{1, 2, 3, 0});
  SKIP_IF(!device().properties().has_cluster_launch, "this GPU has no clusters");
  CHECK(result_of([&] {
          portable::pass_around_cluster(stream, rill::clustered({4, 1}, 2), got.data());
        }) == std::vector{1, 0, 3, 2});
}
