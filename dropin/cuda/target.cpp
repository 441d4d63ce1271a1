#include "dropin/cuda/target.hpp"

#include <cstring>

#include "dropin/cuda/process.hpp"

namespace rill::dropin::cuda {
namespace {

using batch::Command;
using batch::Kind;

/// The driver never gives back the device memory of an executable, so none is made on a device
/// that has less than this left.
constexpr size_t kLeastFreeBytes = size_t{256} << 20;

/// What `enter` has changed. The engine does not enter a target from within one.
struct Restore {
  bool has_pushed_context;
  int capture_mode;
};
thread_local Restore restore;

/// A held launch, in the shapes in which the driver takes one.
class Launch {
 public:
  explicit Launch(const Command& command)
      : form_(static_cast<const LaunchForm&>(*command.form)), packed_bytes_(form_.argument_bytes) {
    const LaunchShape& shape = form_.shape;
    std::memcpy(grid_.data(), command.bytes.data(), sizeof grid_);
    auto* arguments =
        const_cast<std::byte*>(command.bytes.data()) + offsetof(LaunchBytes, arguments);
    if (shape.packed_bytes == shape.kUnset) {
      for (size_t i = 0; i < form_.parameters.size(); ++i)
        pointers_[i] = arguments + form_.parameters[i].offset;
      values_ = pointers_.data();
    } else {
      const auto marker = [](uintptr_t value) { return reinterpret_cast<void*>(value); };
      const std::array<void*, 5> extra{marker(kExtraBuffer), arguments, marker(kExtraBufferSize),
                                       &packed_bytes_, marker(kExtraEnd)};
      std::ranges::copy(extra, pointers_.data());
      extra_ = pointers_.data();
    }
    if (shape.cluster[0] != 0)
      attributes_[count_++] = {kCluster, {shape.cluster[0], shape.cluster[1], shape.cluster[2]}};
    if (shape.cluster_policy != shape.kUnset)
      attributes_[count_++] = {kClusterPolicy, {shape.cluster_policy}};
    if (shape.is_programmatic) attributes_[count_] = {kProgrammatic, {1}};
  }
  Launch(const Launch&) = delete;

  int submit(Handle stream) {
    const Dimensions& block = form_.shape.block;
    const LaunchConfig config{{grid_[0], grid_[1], grid_[2]},
                              {block[0], block[1], block[2]},
                              form_.shape.shared_bytes,
                              stream,
                              attributes_.data(),
                              count_ + is_programmatic()};
    return driver.cuLaunchKernelEx(&config, form_.shape.handle, values_, extra_);
  }

  KernelNode node() const {
    const Dimensions& block = form_.shape.block;
    return {form_.function,
            {grid_[0], grid_[1], grid_[2]},
            {block[0], block[1], block[2]},
            form_.shape.shared_bytes,
            values_,
            extra_};
  }

  /// Those that a node has too. To a graph, a programmatic launch is a kind of edge.
  std::span<const LaunchAttribute> attributes() const { return {attributes_.data(), count_}; }
  bool is_programmatic() const { return form_.shape.is_programmatic; }

 private:
  const LaunchForm& form_;
  Dimensions grid_;
  size_t packed_bytes_;
  std::array<void*, LaunchForm::kMostParameters> pointers_;
  void** values_ = nullptr;
  void** extra_ = nullptr;
  std::array<LaunchAttribute, 3> attributes_;
  unsigned count_ = 0;
};

/// A held fill or copy, likewise.
class Transfer {
 public:
  explicit Transfer(const Command& command)
      : shape_(static_cast<const MemoryForm&>(*command.form).shape) {
    std::memcpy(&bytes_, command.bytes.data(), sizeof bytes_);
  }

  int submit(Handle stream) const {
    const auto [to, source] = bytes_;
    if (shape_.kind == Kind::kCopy)
      return driver.cuMemcpyDtoDAsync(to, source, shape_.count, stream);
    if (shape_.element_bytes == 1) return driver.cuMemsetD8Async(to, source, shape_.count, stream);
    if (shape_.element_bytes == 2) return driver.cuMemsetD16Async(to, source, shape_.count, stream);
    return driver.cuMemsetD32Async(to, source, shape_.count, stream);
  }

  FillNode fill_node() const {
    return {.address = bytes_.to,
            .value = static_cast<unsigned>(bytes_.source),
            .element_bytes = shape_.element_bytes,
            .width = shape_.count,
            .height = 1};
  }

  Copy3D copy_node() const {
    return {.from = {.memory_type = kMemoryDevice, .device = bytes_.source},
            .to = {.memory_type = kMemoryDevice, .device = bytes_.to},
            .row_bytes = shape_.count,
            .rows = 1,
            .layers = 1};
  }

 private:
  const MemoryShape& shape_;
  MemoryBytes bytes_;
};

/// The graph lives as long as its executable, since a patch names the graph's node.
class Chain final : public batch::Executable {
 public:
  Chain(Target& target, Handle context) : target_(target), context_(context) {}
  ~Chain() override {
    if (!target_.is_intact()) return;
    if (executable_) driver.cuGraphExecDestroy(executable_);
    if (graph_) driver.cuGraphDestroy(graph_);
  }

  int build(std::span<const Command> commands) {
    nodes_.reserve(commands.size());
    if (const int error = driver.cuGraphCreate(&graph_, 0)) return error;
    bool follows_kernel = false;
    for (const Command& command : commands) {
      Handle node = nullptr;
      if (const int error = add_node(node, command, follows_kernel)) return error;
      nodes_.push_back(node);
      follows_kernel = command.form->kind == Kind::kLaunch;
    }
    return driver.cuGraphInstantiateWithFlags(&executable_, graph_, 0);
  }

  int patch(size_t node, const Command& command) override {
    if (command.form->kind == Kind::kLaunch) {
      const Launch launch(command);
      const KernelNode kernel = launch.node();
      return driver.cuGraphExecKernelNodeSetParams(executable_, nodes_[node], &kernel);
    }
    if (command.form->kind == Kind::kFill) {
      const FillNode fill = Transfer(command).fill_node();
      return driver.cuGraphExecMemsetNodeSetParams(executable_, nodes_[node], &fill, context_);
    }
    const Copy3D copy = Transfer(command).copy_node();
    return driver.cuGraphExecMemcpyNodeSetParams(executable_, nodes_[node], &copy, context_);
  }

  int launch(const batch::Stream& stream) override {
    return driver.cuGraphLaunch(executable_, stream.handle);
  }

 private:
  int add_node(Handle& node, const Command& command, bool follows_kernel) {
    const Handle* previous = nodes_.empty() ? nullptr : &nodes_.back();
    const size_t count = previous ? 1 : 0;
    if (command.form->kind == Kind::kFill) {
      const FillNode fill = Transfer(command).fill_node();
      return driver.cuGraphAddMemsetNode(&node, graph_, previous, count, &fill, context_);
    }
    if (command.form->kind == Kind::kCopy) {
      const Copy3D copy = Transfer(command).copy_node();
      return driver.cuGraphAddMemcpyNode(&node, graph_, previous, count, &copy, context_);
    }
    const Launch launch(command);
    const KernelNode kernel = launch.node();
    const bool overlaps = follows_kernel && launch.is_programmatic();
    int error = driver.cuGraphAddKernelNode(&node, graph_, overlaps ? nullptr : previous,
                                            overlaps ? 0 : count, &kernel);
    if (!error && overlaps)
      error = driver.cuGraphAddDependencies(graph_, previous, &node, &kProgrammaticEdge, 1);
    for (const LaunchAttribute& attribute : launch.attributes())
      if (!error) error = driver.cuGraphKernelNodeSetAttribute(node, attribute.id, attribute.value);
    return error;
  }

  Target& target_;
  const Handle context_;
  Handle graph_ = nullptr;
  Handle executable_ = nullptr;
  std::vector<Handle> nodes_;
};

// A capture that an unclassified call began is no pause, and a query would invalidate it.
int query(Handle stream) {
  int status = 0;
  if (const int error = driver.cuStreamIsCapturing(stream, &status)) return error;
  return status == 0 ? driver.cuStreamQuery(stream) : kCaptureUnsupported;
}

}  // namespace

void Target::enter() {
  is_in_engine = true;
  Handle current = nullptr;
  driver.cuCtxGetCurrent(&current);
  restore.has_pushed_context = current != context_ && driver.cuCtxPushCurrent(context_) == 0;
  restore.capture_mode = kCaptureRelaxed;
  if (driver.cuThreadExchangeStreamCaptureMode(&restore.capture_mode) != 0)
    restore.capture_mode = kCaptureRelaxed;
}

void Target::leave() {
  if (restore.capture_mode != kCaptureRelaxed)
    driver.cuThreadExchangeStreamCaptureMode(&restore.capture_mode);
  Handle popped = nullptr;
  if (restore.has_pushed_context) driver.cuCtxPopCurrent(&popped);
  is_in_engine = false;
}

void Target::submit(const batch::Stream& stream, const Command& command) {
  int error = 0;
  if (command.form->kind == Kind::kLaunch)
    error = Launch(command).submit(stream.handle);
  else if (command.form->kind == Kind::kRecord)
    error =
        driver.cuEventRecord(static_cast<const RecordForm&>(*command.form).event, stream.handle);
  else
    error = Transfer(command).submit(stream.handle);
  if (error == 0) return;
  objects_.add_failure(stream.handle, error);
  objects_.revoke_all_forms();  // the driver has to accept each again before it is held
}

// A query of the null stream covers every blocking stream, the per-thread ones too.
bool Target::is_idle() {
  const auto is_finished = [](Handle stream) { return query(stream) == 0; };
  return !has_lost_track_ && is_finished(kNullStream) &&
         std::ranges::all_of(objects_.streams(), is_finished) && have_destroyed_streams_finished();
}

std::unique_ptr<batch::Executable> Target::instantiate(std::span<const Command> chain) {
  size_t free = 0, total = 0;
  if (driver.cuMemGetInfo(&free, &total) != 0 || free < kLeastFreeBytes) return nullptr;
  auto executable = std::make_unique<Chain>(*this, context_);
  if (executable->build(chain) != 0) return nullptr;
  return executable;
}

bool Target::is_intact() {
  unsigned long long number = 0;
  if (driver.cuCtxGetId(context_, &number) != 0) return false;
  if (number_ == 0) number_ = number + 1;
  return number_ == number + 1;
}

void Target::before_destroying(Handle stream) {
  if (!is_intact()) return;
  const batch::Entered entered(*this);
  have_destroyed_streams_finished();
  const int state = query(stream);
  if (state == 0) return;
  Handle event = nullptr;
  if (state == kNotReady && driver.cuEventCreate(&event, kDisableTiming) == 0 &&
      driver.cuEventRecord(event, stream) == 0) {
    const std::lock_guard lock(mutex_);
    last_records_.push_back(event);
    return;
  }
  if (event) driver.cuEventDestroy(event);
  has_lost_track_ = true;
}

bool Target::have_destroyed_streams_finished() {
  const std::lock_guard lock(mutex_);
  std::erase_if(last_records_, [](Handle event) {
    if (driver.cuEventQuery(event) != 0) return false;
    driver.cuEventDestroy(event);
    return true;
  });
  return last_records_.empty();
}

void Target::clear() {
  const std::lock_guard lock(mutex_);
  last_records_.clear();
  has_lost_track_ = false;
  number_ = 0;
}

}  // namespace rill::dropin::cuda
