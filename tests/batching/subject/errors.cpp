// Programs whose calls fail, or whose kernels and memory change under a cached graph.
#include "batching/subject/subject.hpp"

using namespace subject;

namespace {

constexpr auto kMostShared = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;

}  // namespace

SUBJECT(bad_commands) {
  Rig rig;
  rig.warm_up(nullptr);
  rig.warm_up(nullptr, 3, {.cluster = 2});
  void* values[] = {&rig.a, &rig.b, &rig.salt};
  const std::function<CUresult()> mistakes[] = {
      [&] { return launch_with(rig.mix, {.grid = 0}, nullptr, values); },
      [&] { return cuLaunchKernel(rig.mix, 1, 65536, 1, 32, 1, 1, 0, nullptr, values, nullptr); },
      [&] { return launch_with(rig.mix, {.block = 2048}, nullptr, values); },
      [&] { return launch_with(rig.mix, {.shared_bytes = 1 << 20}, nullptr, values); },
      [&] { return launch_with(rig.mix, {.grid = 63, .cluster = 2}, nullptr, values); },
      [&] { return launch_with(rig.mix, {}, nullptr, nullptr); },
      [&] { return cuMemsetD32Async(rig.a + 2, 0, 4, nullptr); },
      [&] { return cuMemsetD32Async(rig.a + 256, 0, size_t{1} << 32, nullptr); },
      [&] { return cuMemcpyDtoDAsync(rig.a, rig.b, size_t{1} << 32, nullptr); },
  };
  for (const auto& mistake : mistakes)
    for (int repeat = 0; repeat < 2; ++repeat) {
      rig.step(nullptr, 2);
      ok(cuMemsetD32Async(rig.a, 0, 4, nullptr));
      show("error", mistake());
      rig.step(nullptr, 1);
      ok(cuStreamSynchronize(nullptr));
    }
  rig.finish();
}

// Each way to name a kernel, with each way to lower its limit below what it was launched with.
SUBJECT(attributes_change) {
  Rig rig;
  const Shape large{.shared_bytes = 64 << 10};
  const auto try_with = [&](CUfunction launched, const std::function<CUresult(int)>& set) {
    rig.mix = launched;
    for (int round = 0; round < 2; ++round) {
      ok(set(64 << 10));
      rig.warm_up(nullptr, 3, large);
      rig.step(nullptr, 3, large);
      ok(set(1024));
      show("error", launch(rig.mix, large, nullptr, rig.a, rig.b, Cell{}));
      rig.warm_up(nullptr);
    }
  };
  try_with(rig.mix, [&](int bytes) { return cuFuncSetAttribute(rig.mix, kMostShared, bytes); });
  for (int way = 0; way < 4; ++way) {
    CUlibrary library = nullptr;
    CUkernel kernel = nullptr;
    CUfunction function = nullptr;
    ok(cuLibraryLoadFromFile(&library, module_file(0).c_str(), {}, {}, 0, {}, {}, 0));
    ok(cuLibraryGetKernel(&kernel, library, "mix"));
    ok(cuKernelGetFunction(&function, kernel));
    try_with(way % 2 ? function : reinterpret_cast<CUfunction>(kernel), [&](int bytes) {
      return way / 2 ? cuFuncSetAttribute(function, kMostShared, bytes)
                     : cuKernelSetAttribute(kMostShared, bytes, kernel, 0);
    });
  }
  rig.finish();
}

SUBJECT(limits_change) {
  Rig rig;
  for (const size_t bytes : {2048, 8192, 1024}) {
    rig.warm_up(nullptr);
    rig.step(nullptr);
    ok(cuCtxSetLimit(CU_LIMIT_STACK_SIZE, bytes));
  }
  rig.warm_up(nullptr);
  rig.finish();
}

// The variants differ in their code and in their parameters.
SUBJECT(code_is_loaded_again) {
  Rig rig;
  for (int round = 0; round < 6; ++round) {
    CUmodule module = nullptr;
    CUfunction mix = load_function("mix", round % 2, &module);
    for (int step = 0; step < 6; ++step) {
      ok(cuStreamSynchronize(nullptr));
      for (int i = 0; i < 3; ++i) ok(launch(mix, {}, nullptr, rig.a, rig.b, ++rig.salt, Cell{7}));
    }
    ok(cuModuleUnload(module));
  }
  rig.finish();
}

SUBJECT(an_empty_module_is_unloaded_in_each_step) {
  Rig rig;
  for (int step = 0; step < 12; ++step) {
    CUmodule module = nullptr;
    ok(cuModuleLoadData(&module, ".version 6.0\n.target sm_35\n.address_size 64\n"));
    ok(cuModuleUnload(module));
    ok(cuStreamSynchronize(nullptr));
    rig.step(nullptr, 3);
    ok(cuStreamSynchronize(nullptr));
  }
  rig.finish();
}

SUBJECT(memory_is_allocated_again) {
  Rig rig;
  for (unsigned round = 0; round < 4; ++round) {
    const CUdeviceptr field = new_field();
    for (unsigned step = 0; step < 6; ++step) {
      ok(cuStreamSynchronize(nullptr));
      ok(cuMemsetD32Async(field + 256 * (step % 2), round + step, 16, nullptr));
      ok(launch(rig.mix, {}, nullptr, field, rig.a, ++rig.salt));
      ok(cuMemcpyDtoDAsync(rig.a + 256 * (step % 2), field, 256, nullptr));
    }
    ok(cuMemFree(field));
  }
  rig.finish();
}

SUBJECT(streams_and_events_are_destroyed) {
  Rig rig;
  for (unsigned round = 1; round <= 6; ++round) {
    CUstream stream = new_stream(round % 2);
    CUevent event = new_event();
    rig.warm_up(stream);
    rig.step(stream);
    ok(cuEventRecord(event, stream));
    ok(cuEventDestroy(event));
    rig.post(stream, rig.flags[0], round);
    ok(cuStreamDestroy(stream));
    show("it ran", spin_until([&] { return rig.flags[0] == round; }));
  }
  rig.finish();
}

SUBJECT(programmatic_launches) {
  Rig rig;
  CUstream stream = new_stream();
  for (unsigned round = 0; round < 40; ++round) {
    rig.step(stream, 2, {.is_programmatic = true});
    ok(cuMemsetD32Async(rig.b, round, 4, stream));
    rig.step(stream, 1, {.is_programmatic = true});
    rig.step(stream, 2, {.cluster = 2, .is_programmatic = round % 2 == 0});
    ok(cuStreamSynchronize(stream));
  }
  rig.finish();
}

SUBJECT(grids_and_clusters_change_far_ahead) {
  Rig rig;
  CUstream stream = new_stream();
  const auto step = [&](unsigned round) {
    for (unsigned i = 0; i < 5; ++i)
      rig.step(stream, 1,
               {.grid = 8 * (1 + (round + i) % 8), .cluster = 1U << (round / 3 + i) % 4});
    ok(cuMemcpyAsync(reinterpret_cast<CUdeviceptr>(rig.pinned), rig.a, 8, stream));
  };
  for (unsigned round = 0; round < 36; ++round) {
    step(round);
    ok(cuStreamSynchronize(stream));
  }
  rig.await(stream, rig.flags[0]);
  for (unsigned round = 0; round < 100; ++round) step(round);
  rig.flags[0] = 1;
  rig.finish();
}

// The bad launch is a patch of a graph. Once the fault has been seen, every call reports it.
SUBJECT(device_fault) {
  Rig rig;
  CUevent event = new_event();
  for (int round = 0; round < 6; ++round) {
    rig.step(nullptr);
    ok(launch(rig.post_kernel, {1, 1}, nullptr, round < 5 ? rig.flags : nullptr, 1U));
    show("wait", cuStreamSynchronize(nullptr));
  }
  show("launch", launch(rig.mix, {}, nullptr, rig.a, rig.b, Cell{}));
  show("fill", cuMemsetD8Async(rig.a, 1, kFieldBytes, nullptr));
  show("record", cuEventRecord(event, nullptr));
  show("query", cuStreamQuery(nullptr));
  show("wait", cuCtxSynchronize());
}

// What was left is still there for the program after many sequences have repeated.
SUBJECT(full_device) {
  Rig rig;
  CUdeviceptr spare = 0, filler = 0;
  ok(cuMemAlloc(&spare, 8 << 20));
  for (size_t bytes = size_t{1} << 40; bytes >= 1 << 20;)
    if (cuMemAlloc(&filler, bytes) != CUDA_SUCCESS) bytes /= 2;
  ok(cuMemFree(spare));
  for (unsigned block = 1; block <= 32; ++block) rig.warm_up(nullptr, 60, {.block = block});
  show("allocation", cuMemAlloc(&spare, 8 << 20));
  rig.finish();
}

// The rest need the simulated driver.

SUBJECT(held_launch_is_refused) {
  Rig rig;
  CUstream stream = new_stream(), other = new_stream();
  simulated<void(const char*)>("sim_fail_next")("cuLaunchKernelEx");
  rig.step(stream);
  show("another stream", cuStreamSynchronize(other));
  show("its stream", cuStreamSynchronize(stream));
  show("again", cuStreamSynchronize(stream));
}

SUBJECT(call_of_a_later_driver) {
  Rig rig;
  for (int round = 0; round < 2; ++round) {
    rig.warm_up(nullptr);
    rig.step(nullptr);
    show("seen", call_of_later_driver(rig.b));
  }
}

SUBJECT(contexts_end) {
  for (unsigned round = 0; round < 6; ++round) {
    CUcontext context = nullptr;
    ok(round % 3 == 0 ? cuCtxCreate(&context, nullptr, 0, 1)
                      : cuDevicePrimaryCtxRetain(&context, 1));
    ok(cuCtxSetCurrent(context));
    Rig rig;
    CUstream stream = new_stream();
    rig.warm_up(stream);
    rig.warm_up(nullptr);
    show("fields", rig.read(nullptr));
    rig.post(stream, rig.flags[0]);
    if (round % 3 == 0) ok(cuCtxDestroy(context));
    if (round % 3 == 1) ok(cuDevicePrimaryCtxReset(1));
    if (round % 3 != 0) ok(cuDevicePrimaryCtxRelease(1));
    show("it ran", rig.flags[0]);
    show("graphs left", simulated<size_t()>("sim_live_graphs")());
    show("launch", launch(rig.mix, {}, nullptr, rig.a, rig.b, Cell{}));
    ok(cuCtxSetCurrent(nullptr));
  }
}

SUBJECT(context_is_reset_privately) {
  Rig rig;
  rig.warm_up(nullptr);
  simulated<void()>("sim_reset_privately")();
  rig.a = new_field();
  rig.b = new_field();
  rig.warm_up(nullptr);
  rig.finish();
  ok(cuModuleUnload(rig.module));
}

// One of each thing that the engine does, for the failure sweeps.
SUBJECT(everything_once) {
  Rig rig;
  CUstream stream = new_stream();
  CUevent event = new_event();
  for (unsigned round = 0; round < 5; ++round) {
    ok(cuFuncSetAttribute(rig.mix, kMostShared, 1024));
    ok(launch(rig.mix, {.cluster = 2}, stream, rig.a, rig.b, ++rig.salt));
    ok(cuMemsetD16Async(rig.a, round, 4, stream));
    ok(cuMemcpyDtoDAsync(rig.b + 256 * (round % 2), rig.a, 64, stream));
    ok(cuEventRecord(event, stream));
    ok(cuEventSynchronize(event));
  }
  rig.await(stream, rig.flags[0]);
  ok(cuStreamDestroy(stream));
  rig.flags[0] = 1;
  rig.finish();
  ok(cuDevicePrimaryCtxRelease(0));
  show("graphs left", simulated<size_t()>("sim_live_graphs")());
}

SUBJECT(green_context) {
  Rig rig;
  rig.post(nullptr, rig.flags[0]);
  for (int i = 0; i < 2; ++i) ok(cuGreenCtxCreate(nullptr, nullptr, 0, 0));
  rig.warm_up(nullptr);
  rig.finish();
}

SUBJECT(function_that_is_not_exported) {
  Rig rig;
  void* function = nullptr;
  rig.post(nullptr, rig.flags[0]);
  ok(cuGetProcAddress("cuNotExported", &function, 13000, 0, nullptr));
  show("it ran", spin_until([&] { return rig.flags[0] == 1; }));
  rig.warm_up(nullptr);
  rig.finish();
}
