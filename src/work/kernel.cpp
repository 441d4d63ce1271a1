#include "src/work/kernel.hpp"

#include <algorithm>
#include <cstring>
#include <deque>

#include "base/immortal.hpp"
#include "base/symbol_name.hpp"
#include "src/capture/capture.hpp"
#include "src/memory/naming.hpp"
#include "src/stream/submission.hpp"

namespace rill::core {
namespace {

constexpr size_t kNoArguments = 0;

/// Never 0.
uint64_t signature_of(const size_t* bytes, size_t count) {
  uint64_t signature = count;
  for (size_t i = 0; i < count; ++i) signature = signature * 0x9E3779B97F4A7C15 + bytes[i];
  return signature << 1 | 1;
}

[[noreturn]] void fail_arguments(const Kernel& kernel, const size_t* bytes, size_t count) {
  const std::vector<size_t>& wanted = *kernel.argument_bytes;
  const Context& context = *kernel.context;
  if (wanted.size() != count)
    context.fail(RILL_ERROR_INVALID_ARGUMENT, "kernel '{}' takes {} arguments, not {}", kernel.name,
                 wanted.size(), count);
  const size_t index = std::mismatch(wanted.begin(), wanted.end(), bytes).first - wanted.begin();
  context.fail(RILL_ERROR_INVALID_ARGUMENT, "argument {} of kernel '{}' has {} bytes, not {}",
               index + 1, kernel.name, wanted[index], bytes[index]);
}

[[gnu::always_inline]] inline void call_or_blame(const Submission& submission, const Kernel& kernel,
                                                 const rill_launch& launch) {
  try {
    submission.call<&rill_backend::launch>(&launch);
  } catch (const Failure& failure) {
    blame_shape(failure, kernel.name, launch.shape);
  }
}

[[gnu::noinline]] void capture_launch(const Submission& submission, const Kernel& kernel,
                                      const rill_launch& launch) {
  // CUDA's own refusal would spoil the capture.
  if (!kernel.can_have(launch.shape))
    blame_shape({RILL_ERROR_INVALID_ARGUMENT, 0, kernel.context->id(), "the launch is too large"},
                kernel.name, launch.shape);
  Capture& capture = *submission.capture;
  const std::shared_ptr<GraphResources> resources = capture.resources();
  if (const auto module = kernel.module.lock()) resources->keep(module);
  resources->forget_latest_launch();
  CapturedLaunch& latest = resources->latest_launch;
  keep_arguments(submission.stream, capture, launch.arguments, launch.argument_bytes,
                 launch.argument_count, capture.own ? &latest.claims : nullptr);
  latest.argument_bytes.assign(launch.argument_bytes,
                               launch.argument_bytes + launch.argument_count);
  latest.values.clear();
  for (size_t i = 0; i < launch.argument_count; ++i) {
    const auto* value = static_cast<const char*>(launch.arguments[i]);
    latest.values.insert(latest.values.end(), value, value + launch.argument_bytes[i]);
  }
  call_or_blame(submission, kernel, launch);
  latest.note = resources->notes.size() - 1;
  latest.stream = &submission.stream;
  latest.kernel = kernel.native;
  latest.shape = launch.shape;
}

}  // namespace

void blame_shape(const Failure& failure, const char* kernel, const rill_launch_shape& shape) {
  Failure named = failure;
  const size_t used = std::strlen(named.text);
  if (failure.status == RILL_ERROR_INVALID_ARGUMENT)
    format_into(std::span(named.text).subspan(used),
                "; check that kernel '{}' can have a grid of {} x {} x {}, blocks of {} x {} x "
                "{} and {} bytes of shared memory",
                kernel, shape.grid[0], shape.grid[1], shape.grid[2], shape.block[0], shape.block[1],
                shape.block[2], shape.shared_bytes);
  else if (!is_fatal(failure.status))
    format_into(std::span(named.text).subspan(used), ", in the launch of kernel '{}'", kernel);
  throw Failure(named);
}

void check_shape(const Context& context, const char* kernel, const rill_launch_shape& shape) {
  for (int axis = 0; axis < 3; ++axis)
    if (shape.grid[axis] == 0 || shape.block[axis] == 0)
      context.fail(RILL_ERROR_INVALID_ARGUMENT,
                   "kernel '{}' has a grid or block of size 0; an unused dimension is 1", kernel);
}

void Kernel::set_argument_bytes(std::vector<size_t> bytes) {
  signature = signature_of(bytes.data(), bytes.size());
  argument_bytes = std::move(bytes);
}

// A size of 0 wraps around, and so does not fit.
bool Kernel::can_have(const rill_launch_shape& shape) const {
  bool fits = true;
  for (int axis = 0; axis < 3; ++axis)
    fits &= (shape.grid[axis] - 1 < most.grid[axis]) & (shape.block[axis] - 1 < most.block[axis]);
  return fits && uint64_t{shape.block[0]} * shape.block[1] * shape.block[2] <= most.block_threads &&
         shape.shared_bytes <= most.shared_bytes;
}

void Kernel::ask_backend() {
  const rill_device_info& device = context->device;
  const rill_kernel_info own = describe();
  has_programmatic_launch = own.has_programmatic_launch != 0;
  const auto lower = [](auto& limit, auto known) { limit = known != 0 ? known : limit; };
  for (int axis = 0; axis < 3; ++axis) {
    lower(most.grid[axis], device.max_grid[axis]);
    lower(most.block[axis], device.max_block[axis]);
  }
  lower(most.block_threads, own.max_block_threads);
  lower(most.shared_bytes,
        std::max(device.max_block_shared_bytes, own.shared_bytes) - own.shared_bytes);

  std::vector<size_t> sizes;
  for (size_t bytes = 1; bytes != SIZE_MAX; sizes.push_back(bytes)) {
    context->call<&rill_backend::kernel_argument>(native, sizes.size(), &bytes);
    if (bytes == 0) return set_argument_bytes(std::move(sizes));
  }
}

rill_kernel_info Kernel::describe() const {
  context->check_alive();
  rill_kernel_info info{.size = sizeof info};
  context->call<&rill_backend::kernel_describe>(native, &info);
  info.name = name;
  if (argument_bytes) {
    info.argument_count = argument_bytes->size();
    info.argument_bytes = argument_bytes->empty() ? &kNoArguments : argument_bytes->data();
  }
  info.native = borrowed ? borrowed : body.function ? nullptr : native;
  return info;
}

uint32_t Kernel::occupancy(uint32_t block_threads, size_t shared_bytes) const {
  context->check_alive();
  if (block_threads == 0 || block_threads > INT32_MAX)
    context->fail(RILL_ERROR_INVALID_ARGUMENT, "a block cannot have {} threads", block_threads);
  if (!context->ops.kernel_occupancy)
    context->fail(RILL_ERROR_UNSUPPORTED, "the backend cannot tell a kernel's occupancy");
  uint32_t blocks = 0;
  context->call<&rill_backend::kernel_occupancy>(native, block_threads, shared_bytes, &blocks);
  return blocks;
}

void Kernel::set_carveout(int percent) const {
  context->check_alive();
  if (percent < -1 || percent > 100)
    context->fail(RILL_ERROR_INVALID_ARGUMENT, "a carve-out is 0 to 100 percent or -1, not {}",
                  percent);
  context->call<&rill_backend::kernel_set_carveout>(native, percent);
}

Kernel& borrow_kernel(Context& context, void* native, const char* name) {
  struct Named : Kernel {
    std::string text;
  };
  struct Borrowed {
    base::Mutex mutex;
    std::deque<Named> kernels RILL_GUARDED_BY(mutex);
  };
  if (!context.ops.kernel_borrow)
    context.fail(RILL_ERROR_UNSUPPORTED, "this backend cannot run a GPU's kernel");
  context.check_usable();
  Named kernel;
  kernel.context = &context;
  kernel.borrowed = native;
  const char* symbol = nullptr;
  const Relaxed relaxed(context);
  context.call<&rill_backend::kernel_borrow>(native, &kernel.native, &symbol);
  kernel.text = name ? name : symbol ? symbol : "kernel";
  if (kernel.text.starts_with("_Z")) kernel.text = base::plain_name(kernel.text.c_str());
  kernel.ask_backend();

  auto& borrowed = base::immortal<Borrowed>();
  const base::Lock lock(borrowed.mutex);
  Named& kept = borrowed.kernels.emplace_back(std::move(kernel));
  kept.name = kept.text.c_str();
  return kept;
}

void set_options(rill_launch& launch, const Kernel& kernel, const rill_launch_options& options) {
  launch.cooperative = options.cooperative != 0;
  launch.programmatic =
      options.programmatic != 0 && kernel.has_programmatic_launch && !launch.cooperative;
  if (std::ranges::max(options.cluster) <= 1) return;
  for (int axis = 0; axis < 3; ++axis) {
    const uint32_t blocks = launch.cluster[axis] = std::max(options.cluster[axis], 1U);
    if (launch.shape.grid[axis] % blocks != 0)
      kernel.context->fail(RILL_ERROR_INVALID_ARGUMENT,
                           "kernel '{}' has {} blocks along {}, which clusters of {} do not divide",
                           kernel.name, launch.shape.grid[axis], "xyz"[axis], blocks);
  }
}

[[gnu::hot]] void launch(Stream& stream, const Kernel& kernel, const rill_launch& launch) {
  Context& context = stream.context;
  if (kernel.context != &context)
    fail(RILL_ERROR_WRONG_DEVICE, "kernel '{}' belongs to {} but the stream belongs to {}",
         kernel.name, kernel.context->id(), context.id());
  if (kernel.signature != 0 &&
      kernel.signature != signature_of(launch.argument_bytes, launch.argument_count))
    fail_arguments(kernel, launch.argument_bytes, launch.argument_count);
  check_shape(context, kernel.name, launch.shape);
  Submission::run(stream, Submission::kWork, kernel.name, [&](Submission& submission) {
    if (submission.capture) [[unlikely]]
      return capture_launch(submission, kernel, launch);
    use_arguments(submission, launch.arguments, launch.argument_bytes, launch.argument_count);
    submission.stream.prefetch();
    call_or_blame(submission, kernel, launch);
  });
}

}  // namespace rill::core
