#include "batching/subject/subject.hpp"

#include <filesystem>
#include <map>

namespace subject {
namespace {

constexpr int kTimedOut = 15;

std::map<std::string, void (*)()>& cases() {
  static std::map<std::string, void (*)()> all;
  return all;
}

}  // namespace

Case::Case(const char* name, void (*run)()) { cases()[name] = run; }

void ok(CUresult result, const char* file, int line) {
  if (result == CUDA_SUCCESS) return;
  std::fprintf(stderr, "%s:%d: error %d\n", file, line, result);
  std::fflush(stdout);
  std::_Exit(1);
}

long setting(const char* name, long fallback) {
  const char* text = std::getenv(name);
  return text ? std::atol(text) : fallback;
}

Cell call_of_later_driver(CUdeviceptr field) {
  using Later = CUresult(int, int, int, int, int, int, double, int, int, int, CUdeviceptr, Cell*);
  Cell seen = 0;
  ok(simulated<Later>("cuLaterDriverCall")(0, 0, 0, 0, 0, 0, 5.0, 0, 0, 7, field, &seen));
  return seen;
}

std::string module_file(int variant) {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path() /
         ("kernels" + std::to_string(variant) + ".ptx");
}

CUfunction load_function(const char* name, int variant, CUmodule* module) {
  CUmodule loaded = nullptr;
  CUfunction function = nullptr;
  ok(cuModuleLoad(&loaded, module_file(variant).c_str()));
  ok(cuModuleGetFunction(&function, loaded, name));
  if (module) *module = loaded;
  return function;
}

CUstream new_stream(unsigned flags) {
  CUstream stream = nullptr;
  ok(cuStreamCreate(&stream, flags));
  return stream;
}

CUevent new_event(unsigned flags) {
  CUevent event = nullptr;
  ok(cuEventCreate(&event, flags));
  return event;
}

CUdeviceptr new_field() {
  CUdeviceptr field = 0;
  ok(cuMemAlloc(&field, kFieldBytes));
  ok(cuMemsetD8Async(field, 1, kFieldBytes, nullptr));
  ok(cuStreamSynchronize(nullptr));
  return field;
}

uint64_t hash_of(const Cell* cells) {
  uint64_t hash = 0;
  for (unsigned i = 0; i < kCells; ++i) hash = kernels::stir(hash, cells[i]);
  return hash;
}

bool spin_until(const std::function<bool()>& done) {
  const auto deadline =
      std::chrono::steady_clock::now() + std::chrono::milliseconds(setting("SPIN_MS", 10'000));
  while (!done()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::yield();
  }
  return true;
}

CUresult launch_with(CUfunction function, Shape s, CUstream stream, void** values, void** extra) {
  if (s.cluster == 0 && !s.is_programmatic)
    return cuLaunchKernel(function, s.grid, 1, 1, s.block, 1, 1, s.shared_bytes, stream, values,
                          extra);
  CUlaunchAttribute attributes[] = {{.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION},
                                    {.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION}};
  attributes[0].value.programmaticStreamSerializationAllowed = s.is_programmatic;
  attributes[1].value.clusterDim = {s.cluster, 1, 1};
  const CUlaunchConfig config{
      s.grid, 1, 1, s.block, 1, 1, s.shared_bytes, stream, attributes, s.cluster == 0 ? 1U : 2U};
  return cuLaunchKernelEx(&config, function, values, extra);
}

Rig::Rig() : mix(load_function("mix", 0, &module)), a(new_field()), b(new_field()) {
  ok(cuCtxGetCurrent(&context));
  ok(cuModuleGetFunction(&post_kernel, module, "post"));
  ok(cuModuleGetFunction(&await_kernel, module, "await"));
  ok(cuMemHostAlloc(reinterpret_cast<void**>(&flags), 16 * sizeof(Flag), CU_MEMHOSTALLOC_PORTABLE));
  ok(cuMemHostAlloc(reinterpret_cast<void**>(&pinned), 2 * kFieldBytes, CU_MEMHOSTALLOC_PORTABLE));
  std::fill_n(flags, 16, 0);
  post(nullptr, flags[0], 0);
  await(nullptr, flags[0], 0);
  step(nullptr, 1);
  ok(cuStreamSynchronize(nullptr));
}

void Rig::step(CUstream stream, int count, Shape shape) {
  for (int i = 0; i < count; ++i) {
    ok(launch(mix, shape, stream, a, b, ++salt));
    std::swap(a, b);
  }
}

void Rig::warm_up(CUstream stream, int count, Shape shape) {
  for (int round = 0; round < 5; ++round) {
    step(stream, count, shape);
    ok(cuStreamSynchronize(stream));
  }
}

void Rig::post(CUstream stream, Flag& flag, unsigned value) const {
  ok(launch(post_kernel, {1, 1}, stream, &flag, value));
}

void Rig::await(CUstream stream, Flag& flag, unsigned value) const {
  ok(launch(await_kernel, {1, 1}, stream, &flag, value, &flags[kTimedOut]));
}

uint64_t Rig::read(CUstream stream) const {
  ok(cuMemcpyAsync(reinterpret_cast<CUdeviceptr>(pinned), a, kFieldBytes, stream));
  ok(cuMemcpyAsync(reinterpret_cast<CUdeviceptr>(pinned + kCells), b, kFieldBytes, stream));
  ok(cuStreamSynchronize(stream));
  return hash_of(pinned) + 3 * hash_of(pinned + kCells);
}

void Rig::finish() const {
  ok(cuCtxSynchronize());
  show("fields", read(nullptr));
  if (flags[kTimedOut]) std::puts("a kernel timed out");
}

std::jthread Rig::thread(std::function<void()> function) const {
  return std::jthread([this, function = std::move(function)] {
    ok(cuCtxSetCurrent(context));
    function();
  });
}

}  // namespace subject

int main(int count, char** words) {
  if (count != 2 || !subject::cases().contains(words[1])) {
    for (const auto& entry : subject::cases()) std::puts(entry.first.c_str());
    return 2;
  }
  CUcontext context = nullptr;
  subject::ok(cuInit(0));
  std::atexit([] { subject::last_words(); });
  subject::ok(cuDevicePrimaryCtxRetain(&context, 0));
  subject::ok(cuCtxSetCurrent(context));
  subject::cases()[words[1]]();
}
