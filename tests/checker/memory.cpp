// Launches' arguments, the pool's order, use after a drop, and the checker's own memory.
#include "base/settings.hpp"
#include "checker/rig.hpp"
#include "support/heap.hpp"

using namespace test;

TEST_CASE_METHOD(Checked, "a kernel is presumed to read only the span that it is given") {
  const rill::Kernel kernel = kernels(gpu).affine;
  a.fill(x.subspan(50, 50), 1), finish_unseen(a);
  b.launch(kernel, {1, 1}, x.subspan(0, 50), 0, 1, 0);
  CHECK(reports() == 0);
  b.launch(kernel, {1, 1}, rill::Span<const int>(x), 0, 1, 0);
  CHECK(reports() == 1);
  INFO(latest);
  CHECK(contains(latest, "kernel 'affine' may read them on stream 'b'"));
}

TEST_CASE_METHOD(Checked, "a dropped module takes its variables' accesses with it, and no others") {
  static int variable = 0, other = 0;
  rill_backend table = table_of("host");
  static const auto load = table.load;
  table.name = "variables";
  table.load = [](void* user, rill_driver_info* info) {
    load(user, info);
    info->capabilities |= RILL_CAPABILITY_MODULES;
  };
  table.module_load = [](void*, const void*, size_t, void** module) { return *module = &other, 0; };
  table.module_unload = [](void*, void*) { return 0; };
  table.module_kernel = [](void*, void*, const char*, void**) { return 0; };
  table.module_variable = [](void*, void*, const char*, void** address, size_t* bytes) {
    return *address = &variable, *bytes = sizeof variable, 0;
  };
  REQUIRE(rill_backend_register(&table) == RILL_OK);
  const rill::Context context = rill::Context::open(table.name);
  const rill::Stream first{context}, second{context};

  // Each module in turn has its variable at the same address.
  for (const rill::Stream* stream : {&first, &second}) {
    const rill::Module module = rill::Module::load(context, "image", 5);
    rill::declare_access(*stream, rill::writes(module.variable<int>("any")));
    CHECK(reports() == 0);
    rill::declare_access(*stream, rill::writes(&other, 1));
  }
  CHECK(reports() == 1);
  context.synchronize(kPatience);
}

TEST_CASE_METHOD(Checked, "a launch's declared ranges take the place of its arguments") {
  const rill::Span<const int> all = x;
  const auto launch = [&](size_t first) {
    rill::declare_launch(b, rill::writes(x.subspan(first, 50)));
    b.launch(kernels(gpu).affine, {1, 1}, all, 0, 1, 0);
  };
  a.fill(x.subspan(0, 50), 1), finish_unseen(a);
  launch(50);
  CHECK(reports() == 0);
  launch(49);
  CHECK(reports() == 1);
  CHECK(contains(latest, "bytes 196 to 199 of the buffer of 400 bytes"));
  CHECK_FAILS(INVALID_ARGUMENT, rill::declare_access(a, rill::reads_2d(x.data(), {10, 2, 5})));
  CHECK_FAILS(OUT_OF_RANGE, rill::declare_host_access(rill::reads(x.data(), SIZE_MAX)));
}

TEST_CASE_METHOD(Checked, "a patched argument is no longer checked, and the others are") {
  rill::LaunchHandle launch{};
  rill::Graph graph = a.capture([&] {
    a.launch(kernels(gpu).affine, {1, 1}, rill::Span<const int>(x), 0, 1, 0);
    launch = a.last_launch();
  });
  for (const bool patches_it : {false, true}) {
    patches_it ? graph.set_argument(launch, 0, y) : graph.set_argument(launch, 2, 5);
    b.fill(x, 1), finish_unseen(b), graph.launch(a);
    CHECK(reports_and_wait() == !patches_it);
  }
}

TEST_CASE_METHOD(Checked, "columns that interleave do not race") {
  a.fill_2d(x, 1, {5, 10, 10}), finish_unseen(a);
  b.copy_2d(x.subspan(5, 95), y, {5, 10, 10}), finish_unseen(b);
  CHECK(reports() == 0);
  a.copy_3d(y.subspan(50, 50), x.subspan(4, 96), {2, 1, 2, 0, 10, 0, 50});
  CHECK(reports() == 1);
  CHECK(contains(latest, "bytes 20 to 23 "));
}

TEST_CASE_METHOD(Checked, "use after a drop is reported, even after other allocations") {
  const bool is_scratch = GENERATE(false, true);
  const auto take = [&] {
    return is_scratch ? a.scratch(400).span<int>() : rill::Buffer<int>{a, 100}.span();  // NOLINT
  };
  const rill::Span<int> stale = take();
  for (int i = 0; i < 100; ++i) CHECK(take().data() != stale.data());
  const rill::Buffer<int> live{a, 100};
  a.launch(kernels(gpu).affine, {1, 1}, stale, 0, 1, 0);
  CHECK(reports() == 1);
  CHECK(contains(latest, is_scratch ? "after a drop of bytes 0 to 399 of the scratch"
                                    : "after a drop of bytes 0 to 399 of the buffer"));
}

TEST_CASE_METHOD(Checked, "the quarantine gives way to a limit") {
  const ScopedLimit limit(rill::Limit::scratch_bytes, 1 << 20);
  for (int i = 0; i < 10; ++i) a.fill(a.scratch(1 << 20).span<int>(), i);
}

TEST_CASE_METHOD(Checked, "raw work on a second stream needs its use declared") {
  for (const bool declares : {true, false}) {
    a.fill(x, 0);
    rill::Buffer<int> fresh{a, 100};
    if (declares) fresh.use_on(b);
    rill::declare_access(b, rill::writes(fresh));
    CHECK(reports() == !declares);
    CHECK((declares || contains(latest, "its last owner's work may still be queued")));
    fresh = {};
    CHECK(reports_and_wait() == !declares);
    CHECK((declares || contains(latest, "its next owner will not wait for stream 'b'")));
  }
}

TEST_CASE_METHOD(Checked, "a graph may use what it keeps, and nothing else that was dropped") {
  for (const bool is_named : {true, false}) {
    rill::Buffer<int> field{gpu, 100};
    const rill::Graph graph = a.capture([&] {
      for (int i = 0; i < 3; ++i) a.fill(a.scratch(400).span<int>(), 0);
      if (is_named) field.use_on(a);
      rill::declare_access(a, rill::writes(field));
    });
    field = {};
    graph.launch(a), graph.clone().launch(b);
    CHECK(reports_and_wait() == !is_named);
  }
}

TEST_CASE_METHOD(Checked,
                 "pageable memory that rill has let go of may come back at the same address") {
  std::vector<int> heap(100);
  const auto kept = std::make_shared<int>();
  a.copy(rill::unowned(heap), x), a.keep_alive(kept);
  static_cast<void>(a.record());
  CHECK(eventually([&] { return a.fill(y, 0), gpu.statistics(), kept.use_count() == 1; }));
  b.copy(rill::unowned(heap), x);
  b.synchronize(kPatience);
}

TEST_CASE_METHOD(Checked,
                 "after a copy has timed out, its pageable memory is the program's again") {
  const Gate gate;
  std::vector<int> values(100);
  gate.hold(a);
  CHECK_FAILS(TIMEOUT, a.copy_blocking(values, x, 1ms));
  rill::declare_host_access(rill::writes(values));
}

TEST_CASE_METHOD(Checked, "a small block does not put a large drop in quarantine piece by piece") {
  gpu.reserve({.scratch_bytes = 64 << 20});
  static_cast<void>(a.scratch(32 << 20));
  const heap::Use use = heap::use_during([&] { static_cast<void>(a.scratch(256)); });
  CHECK(use.allocations < 100);
  gpu.trim(kPatience);
}

// RILL_TEST_STEPS says how many operations this makes (200,000).
TEST_CASE_METHOD(Checked, "the checker's memory is flat in a program that never waits") {
  SKIP_IF(on("hip"), "it does not depend on the device");
  const size_t operations = rill::base::number_setting("RILL_TEST_STEPS", 200'000, 1000, 1 << 30);
  const rill::Buffer<char> log{gpu, 1 << 20};
  size_t peaks[2] = {};
  for (size_t i = 0; i < operations / 4; ++i) {
    const rill::Buffer<int> temporary{a, 100};
    rill::declare_access(a, rill::writes(temporary), rill::writes(log.subspan(i % log.size(), 1)));
    rill::declare_order(b, a);
    rill::declare_access(b, rill::reads(x));
    if (i % 64 == 0) {
      const rill::Stream brief{gpu};
      rill::declare_order(brief, a), rill::declare_access(brief, rill::reads(y)),
          rill::declare_order(a, brief);
      finish_unseen(a);
    }
    size_t& peak = peaks[i >= std::max<size_t>(operations / 8, 40'000)];
    peak = std::max(peak, heap::live_bytes());
  }
  std::printf("over %zu operations the heap peaked at %zu KiB, and later at %zu\n", operations,
              peaks[0] >> 10, peaks[1] >> 10);
  CHECK(peaks[1] <= peaks[0] + (2 << 20));
}
