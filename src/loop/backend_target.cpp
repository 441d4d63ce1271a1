#include "src/loop/backend_target.hpp"

#include <array>
#include <cstring>

#include "src/stream/stream_set.hpp"

namespace rill::core {
namespace {

/// A driver need not give back the memory of an executable, so none is made on a full device.
constexpr size_t kLeastFreeBytes = size_t{256} << 20;

thread_local rill_capture_mode outer_capture_mode;

/// A held launch, as the table takes one.
struct HeldLaunch : rill_launch {
  explicit HeldLaunch(const batch::Command& command) : rill_launch{} {
    const auto& form = static_cast<const LaunchForm&>(*command.form);
    std::memcpy(&header, command.bytes.data(), sizeof header);
    kernel = form.is_host_kernel ? &header.host_kernel : const_cast<void*>(form.kernel);
    shape = form.shape;
    programmatic = form.is_programmatic;
    std::ranges::copy(header.grid, shape.grid);
    argument_count = form.offsets.size();
    argument_bytes = form.argument_bytes.data();
    arguments = values.data();
    for (size_t i = 0; i < argument_count; ++i)
      values[i] = const_cast<std::byte*>(command.bytes.data()) + form.offsets[i];
  }
  HeldLaunch(const HeldLaunch&) = delete;

  LaunchForm::Header header;
  std::array<void*, LaunchForm::kMostArguments> values;
};

class Chain final : public batch::Executable {
 public:
  explicit Chain(Context& context) : context_(context) {}
  ~Chain() override {
    if (context_.dead()) return;
    if (executable_) call<&rill_backend::executable_destroy>(executable_);
    if (graph_) call<&rill_backend::graph_destroy>(graph_);
  }

  int build(std::span<const batch::Command> commands) {
    nodes_.reserve(commands.size());
    void* node = nullptr;
    for (const batch::Command& command : commands) {
      const HeldLaunch launch(command);
      if (const int code = call<&rill_backend::graph_append_launch>(&graph_, &node, &launch))
        return code;
      nodes_.push_back(node);
    }
    return call<&rill_backend::graph_instantiate>(graph_, false, &executable_);
  }

  int patch(size_t node, const batch::Command& command) override {
    if (!command.form->can_be_patched) return -1;  // two sequences have one hash
    const HeldLaunch launch(command);
    return call<&rill_backend::executable_set_launch>(executable_, nodes_[node], &launch);
  }

  int launch(const batch::Stream& stream) override {
    return call<&rill_backend::executable_launch>(executable_, stream.handle);
  }

 private:
  template <auto kFunction, class... Arguments>
  int call(Arguments... arguments) {
    return context_.backend.handled((context_.ops.*kFunction)(context_.native, arguments...));
  }

  Context& context_;
  void* graph_ = nullptr;
  void* executable_ = nullptr;
  std::vector<void*> nodes_;
};

}  // namespace

const void* LaunchForm::identity(const Context& context, const rill_launch& launch) {
  if (!context.can(RILL_CAPABILITY_HOST_KERNELS)) return launch.kernel;
  return reinterpret_cast<const void*>(static_cast<rill_host_kernel*>(launch.kernel)->function);
}

uint64_t LaunchForm::signature(const Context& context, const rill_launch& launch) {
  const uint32_t* block = launch.shape.block;
  uint64_t hash = batch::mix(launch.shape.shared_bytes * uint64_t{2} + launch.programmatic,
                             identity(context, launch));
  hash = batch::mix(hash, block[0] | uint64_t{block[1]} << 20 | uint64_t{block[2]} << 40);
  for (size_t i = 0; i < launch.argument_count; ++i) hash = hash * 31 + launch.argument_bytes[i];
  return hash;
}

LaunchForm::LaunchForm(const Context& context, const rill_launch& launch)
    : Form(batch::Kind::kLaunch, context.ops.executable_set_launch != nullptr),
      kernel(identity(context, launch)),
      is_host_kernel(context.can(RILL_CAPABILITY_HOST_KERNELS)),
      is_programmatic(launch.programmatic != 0),
      shape(launch.shape),
      argument_bytes(launch.argument_bytes, launch.argument_bytes + launch.argument_count) {
  for (const size_t bytes : argument_bytes) {
    offsets.push_back(total_bytes);
    total_bytes += (bytes + 7) / 8 * 8;
  }
  // HIP also limits the threads along an axis.
  for (int axis = 0; axis < 3; ++axis)
    largest_grid[axis] = std::min(context.device.max_grid[axis], UINT32_MAX / shape.block[axis]);
}

bool LaunchForm::matches(const Context& context, const rill_launch& launch) const {
  return kernel == identity(context, launch) && shape.shared_bytes == launch.shape.shared_bytes &&
         is_programmatic == (launch.programmatic != 0) &&
         std::ranges::equal(shape.block, launch.shape.block) &&
         std::ranges::equal(argument_bytes,
                            std::span(launch.argument_bytes, launch.argument_count));
}

std::span<const std::byte> LaunchForm::pack(const rill_launch& launch, std::byte* room) const {
  if (total_bytes > batch::List::kMostCommandBytes || offsets.size() > kMostArguments) return {};
  Header header{};
  for (int axis = 0; axis < 3; ++axis) {
    header.grid[axis] = launch.shape.grid[axis];
    if (header.grid[axis] > std::max(largest_grid[axis], shape.grid[axis])) return {};
  }
  if (is_host_kernel) header.host_kernel = *static_cast<rill_host_kernel*>(launch.kernel);
  std::memset(room, 0, total_bytes);  // so that the gaps compare equal
  std::memcpy(room, &header, sizeof header);
  for (size_t i = 0; i < offsets.size(); ++i)
    std::memcpy(room + offsets[i], launch.arguments[i], argument_bytes[i]);
  return {room, total_bytes};
}

void BackendTarget::enter() {
  outer_capture_mode = RILL_CAPTURE_RELAXED;
  leave();
}

void BackendTarget::leave() {
  context_.ops.exchange_capture_mode(context_.native, &outer_capture_mode);
}

void BackendTarget::submit(const batch::Stream& stream, const batch::Command& command) {
  if (context_.dead()) return;
  const HeldLaunch held(command);
  const int code = context_.ops.launch(context_.native, stream.handle, &held);
  if (context_.backend.handled(code) == 0) return;
  static_cast<const LoopStream&>(stream).failure = code;
  has_ever_failed_ = true;
}

bool BackendTarget::is_idle() {
  try {
    const Relaxed relaxed(context_);
    return std::ranges::all_of(context_.streams->snapshot(), [&](const StreamPtr& stream) {
      return !stream->listed_as_busy || stream->is_idle_in_driver(relaxed);
    });
  } catch (const Failure&) {
    return false;  // a later call of the program's meets the same error
  }
}

// A backend that cannot patch needs an executable for each set of arguments, and on HIP 6.4 each
// has a stream of its own. This keeps them to about twenty.
size_t BackendTarget::bytes_of_empty_executable() const {
  return context_.ops.executable_set_launch ? 0 : 1 << 20;
}

std::unique_ptr<batch::Executable> BackendTarget::instantiate(
    std::span<const batch::Command> chain) {
  size_t free = 0;
  if (context_.backend.handled(context_.ops.available_memory(context_.native, &free)) != 0 ||
      free < kLeastFreeBytes)
    return nullptr;
  auto executable = std::make_unique<Chain>(context_);
  if (executable->build(chain) != 0) return nullptr;
  return executable;
}

}  // namespace rill::core
