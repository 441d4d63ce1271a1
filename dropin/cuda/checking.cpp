#include "dropin/cuda/checking.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include <atomic>
#include <filesystem>
#include <vector>

#include "base/raw_calls.hpp"

namespace rill::dropin::cuda {
namespace {

using base::RawCall;

const base::RawCallChecker* checker = nullptr;
/// Whether the program has given any graph a wait for an event from outside it.
std::atomic<bool> may_graphs_wait{false};
/// Whether it has given any graph a node that may signal the host.
std::atomic<bool> may_graphs_signal{false};

/// `z` and `height` are 0 for a copy of one layer.
template <class Side>
RawCall::Side side_of(const Side& side, size_t z, size_t height) {
  constexpr int kHostMemory = 1, kArray = 3;
  if (side.memory_type == kArray) return {};
  const Address base =
      side.memory_type == kHostMemory ? reinterpret_cast<Address>(side.host) : side.device;
  return {reinterpret_cast<void*>(base + (z * height + side.y) * side.pitch + side.x), side.pitch,
          height * side.pitch};
}

class Translation {
 public:
  explicit Translation(const Call& call) : call_(call), name_(call.entry.name) {
    if (call.entry.is_per_thread) name_.remove_suffix(std::size("_ptsz") - 1);
    if (name_.ends_with("_v2")) name_.remove_suffix(std::size("_v2") - 1);
    driver.cuCtxGetDevice(&raw_.ordinal);
    raw_.context = call.current;
    raw_.blocks = name_.find("Async") == name_.npos;
    raw_.call = &call_;
    raw_.forward = [](const void* own) { return static_cast<const Call*>(own)->forward(); };
  }

  int run();

 private:
  template <class... Names>
  bool is(Names... names) const {
    return ((name_ == names) || ...);
  }
  void* pointer(size_t position) const { return call_.argument<void*>(position); }
  size_t size(size_t position) const { return call_.argument<size_t>(position); }

  int tell(RawCall::Kind kind, Handle event = nullptr) {
    raw_.kind = kind;
    raw_.event = event;
    return checker->check(raw_);
  }
  int tell_on(Handle stream, RawCall::Kind kind, Handle event = nullptr);
  int tell_on_stream(RawCall::Kind kind, Handle event = nullptr) {
    return tell_on(call_.stream(), kind, event);
  }

  int launch(Handle function, Handle stream, void** values, void** extra);
  int allocate();
  /// False if the call is no copy or fill of linear memory.
  bool describe_transfer();
  int other();

  Call call_;
  std::string_view name_;
  RawCall raw_;
};

int Translation::tell_on(Handle stream, RawCall::Kind kind, Handle event) {
  unsigned flags = 0;
  int capture = 0;
  if (driver.cuStreamIsCapturing(stream, &capture) != 0) return call_.forward();
  if (capture == 0) driver.cuStreamGetFlags(stream, &flags);
  raw_.stream = stream;
  raw_.is_blocking_stream = flags == 0;
  raw_.is_capturing = capture != 0;
  if (raw_.is_capturing && raw_.may_signal) may_graphs_signal = true;
  return tell(kind, event);
}

int Translation::launch(Handle function, Handle stream, void** values, void** extra) {
  if (Handle own = nullptr; driver.cuKernelGetFunction(&own, function) == 0) function = own;
  if (driver.cuFuncGetName(&raw_.kernel, function) != 0) return call_.forward();
  std::vector<size_t> sizes;
  for (size_t offset = 0, bytes = 0;
       values && driver.cuFuncGetParamInfo(function, sizes.size(), &offset, &bytes) == 0;)
    sizes.push_back(bytes);
  for (; extra && extra[0] != nullptr; extra += 2) {
    if (reinterpret_cast<uintptr_t>(extra[0]) == kExtraBuffer) values = &extra[1];
    if (reinterpret_cast<uintptr_t>(extra[0]) == kExtraBufferSize && extra[1])
      sizes = {*static_cast<size_t*>(extra[1])};
  }
  raw_.arguments = values;
  raw_.argument_bytes = sizes.data();
  raw_.argument_count = values ? sizes.size() : 0;
  return tell_on(stream, RawCall::kLaunch);
}

// With a page to spare behind each pinned allocation, the checker can protect one alone.
int Translation::allocate() {
  raw_.has_own_pages =
      is("cuMemHostAlloc", "cuMemAllocHost") && size(1) != 0 && size(1) < SIZE_MAX / 2;
  raw_.row_bytes = size(1);
  if (raw_.has_own_pages) call_.words[1] += sysconf(_SC_PAGESIZE);
  if (const int error = call_.forward()) return error;
  raw_.to.data = is("cuMemHostRegister") ? pointer(0) : *call_.argument<void**>(0);
  if (is("cuMemAllocPitch")) raw_.row_bytes = *call_.argument<size_t*>(1) * size(3);
  raw_.forward = nullptr;
  if (raw_.row_bytes == 0) return 0;
  int capture = 0;
  if (!raw_.blocks) driver.cuStreamIsCapturing(call_.stream(), &capture);
  return capture != 0 ? 0 : tell(RawCall::kAllocate);
}

bool Translation::describe_transfer() {
  if (is("cuMemcpy", "cuMemcpyAsync", "cuMemcpyHtoD", "cuMemcpyHtoDAsync", "cuMemcpyDtoH",
         "cuMemcpyDtoHAsync", "cuMemcpyDtoD", "cuMemcpyDtoDAsync")) {
    raw_.to.data = pointer(0);
    raw_.from.data = pointer(1);
    raw_.row_bytes = size(2);
  } else if (is("cuMemcpyPeer", "cuMemcpyPeerAsync")) {
    raw_.to.data = pointer(0);
    raw_.from.data = pointer(2);
    raw_.row_bytes = size(4);
  } else if (name_.starts_with("cuMemsetD")) {
    const bool has_rows = name_.starts_with("cuMemsetD2D");
    const size_t element = name_.find("32") != name_.npos   ? 4
                           : name_.find("16") != name_.npos ? 2
                                                            : 1;
    raw_.to = {pointer(0), has_rows ? size(1) : 0};
    raw_.row_bytes = element * size(has_rows ? 3 : 2);
    raw_.rows = has_rows ? size(4) : 1;
  } else if (pointer(0) && is("cuMemcpy2D", "cuMemcpy2DAsync", "cuMemcpy2DUnaligned")) {
    const auto& copy = *call_.argument<const Copy2D*>(0);
    raw_.to = side_of(copy.to, 0, 0);
    raw_.from = side_of(copy.from, 0, 0);
    raw_.row_bytes = copy.row_bytes;
    raw_.rows = copy.rows;
  } else if (pointer(0) &&
             is("cuMemcpy3D", "cuMemcpy3DAsync", "cuMemcpy3DPeer", "cuMemcpy3DPeerAsync")) {
    const auto& copy = *call_.argument<const Copy3D*>(0);
    raw_.to = side_of(copy.to, copy.to.z, copy.to.height);
    raw_.from = side_of(copy.from, copy.from.z, copy.from.height);
    raw_.row_bytes = copy.row_bytes;
    raw_.rows = copy.rows;
    raw_.layers = copy.layers;
  } else {
    return false;
  }
  return true;
}

int Translation::other() {
  const Role role = call_.entry.role;
  if (describe_transfer()) return tell_on_stream(RawCall::kTransfer);
  if (is("cuMemAlloc", "cuMemAllocPitch", "cuMemAllocManaged", "cuMemHostAlloc", "cuMemAllocHost",
         "cuMemHostRegister", "cuMemAllocAsync", "cuMemAllocFromPoolAsync"))
    return allocate();
  if (is("cuMemFree", "cuMemFreeAsync", "cuMemFreeHost", "cuMemHostUnregister")) {
    raw_.to.data = pointer(0);
    return tell(RawCall::kFree);
  }
  if (is("cuLaunchCooperativeKernel"))
    return launch(pointer(0), call_.stream(), call_.argument<void**>(9), nullptr);
  if (is("cuGraphAddEventRecordNode")) return tell(RawCall::kShareEvent, pointer(4));
  if (is("cuCtxRecordEvent")) return tell(RawCall::kShareEvent, pointer(1));
  if (is("cuCtxWaitEvent")) return tell(RawCall::kAwaitEvent, pointer(1));
  if (is("cuGraphAddEventWaitNode")) may_graphs_wait = true;
  if (is("cuGraphAddHostNode", "cuGraphAddBatchMemOpNode")) may_graphs_signal = true;
  raw_.may_signal = name_.starts_with("cuStreamWriteValue") ||
                    is("cuLaunchHostFunc", "cuStreamAddCallback", "cuStreamBatchMemOp",
                       "cuSignalExternalSemaphoresAsync");
  if (name_.starts_with("cuStreamWaitValue") ||
      is("cuStreamBatchMemOp", "cuWaitExternalSemaphoresAsync"))
    return tell_on_stream(RawCall::kUnseenWait);
  if (role == Role::kBlockingCopy) {
    const int error = tell_on_stream(RawCall::kUnseenWork);
    raw_.forward = nullptr;
    return error != 0 ? error : tell(RawCall::kAwaitStream);
  }
  const bool is_work =
      role == Role::kOnStream && name_.find("Prefetch") == name_.npos && !is("cuGraphUpload");
  return is_work ? tell_on_stream(RawCall::kUnseenWork) : call_.forward();
}

int Translation::run() {
  switch (call_.entry.role) {
    case Role::kLaunch:
      return launch(pointer(0), call_.stream(), call_.argument<void**>(9),
                    call_.argument<void**>(10));
    case Role::kLaunchWithAttributes:
      if (!pointer(0)) return call_.forward();
      return launch(pointer(1), call_.stream_named(call_.argument<const LaunchConfig*>(0)->stream),
                    call_.argument<void**>(2), call_.argument<void**>(3));
    case Role::kRecordWithFlags:
      if (call_.argument<unsigned>(2) != 0) return tell(RawCall::kShareEvent, pointer(0));
      [[fallthrough]];
    case Role::kRecord: return tell_on_stream(RawCall::kRecord, pointer(0));
    case Role::kWaitForEvent:
      if (call_.argument<unsigned>(2) != 0) may_graphs_wait = true;
      return tell_on_stream(RawCall::kWait, pointer(1));
    case Role::kLaunchGraph:
      raw_.may_signal = may_graphs_signal;
      return tell_on_stream(may_graphs_wait ? RawCall::kUnseenWait : RawCall::kUnseenWork);
    case Role::kSynchronizeStream:
    case Role::kQueryStream: return tell_on_stream(RawCall::kAwaitStream);
    case Role::kSynchronizeEvent:
    case Role::kQueryEvent: return tell(RawCall::kAwaitEvent, pointer(0));
    case Role::kSynchronizeContext: return tell(RawCall::kAwaitContext);
    case Role::kDestroyStream: return tell_on_stream(RawCall::kDestroyStream);
    case Role::kDestroyEvent: return tell(RawCall::kDestroyEvent, pointer(0));
    case Role::kInvalidating: return call_.forward();  // with the copies of CUDA 3
    default: return other();
  }
}

}  // namespace

// A program that uses rill has it loaded already.
void load_checker() {
  Dl_info self{};
  dladdr(reinterpret_cast<void*>(&load_checker), &self);
  const std::filesystem::path beside =
      std::filesystem::path(self.dli_fname).replace_filename(RILL_LIBRARY);
  void* library = dlopen(RILL_LIBRARY, RTLD_NOW | RTLD_NOLOAD);
  if (!library) library = dlopen(beside.c_str(), RTLD_NOW);
  if (library)
    checker = static_cast<const base::RawCallChecker*>(dlsym(library, base::kRawCallChecker));
  if (!checker) throw std::runtime_error(std::string("raw calls cannot be checked: ") + dlerror());
}

int check(const Call& call, const void* caller) {
  const bool is_rills = caller >= checker->begin && caller < checker->end;
  return is_rills || !call.current ? call.forward() : Translation(call).run();
}

}  // namespace rill::dropin::cuda
