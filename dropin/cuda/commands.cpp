// Launches, fills, copies and records: holds each that the driver is sure to accept.
#include <cstring>
#include <optional>

#include "dropin/cuda/handlers.hpp"
#include "dropin/cuda/ordering.hpp"

namespace rill::dropin::cuda {
namespace {

/// The same on every GPU that CUDA 12 supports.
constexpr std::array<uint64_t, 3> kLargestGrid{0x7FFFFFFF, 65535, 65535};

/// Asks the driver about a kernel that it has just launched.
std::shared_ptr<const LaunchForm> describe(const LaunchShape& shape) {
  auto form = std::make_shared<LaunchForm>(shape);
  if (driver.cuKernelGetFunction(&form->function, shape.handle) != 0) form->function = shape.handle;
  for (int axis = 0; axis < 3; ++axis) {
    int required = 0;
    if (driver.cuFuncGetAttribute(&required, kRequiredClusterX + axis, form->function)) return form;
    form->grid_unit[axis] = std::max({1U, shape.cluster[axis], static_cast<unsigned>(required)});
  }
  if (shape.packed_bytes != shape.kUnset) {
    form->argument_bytes = shape.packed_bytes;
    form->can_be_held = true;
    return form;
  }
  for (size_t index = 0, offset = 0, bytes = 0; index < form->kMostParameters; ++index) {
    const int error = driver.cuFuncGetParamInfo(form->function, index, &offset, &bytes);
    form->can_be_held = error == kInvalidValue;  // the index is past the last parameter
    if (error != 0 || offset + bytes > form->kMostArgumentBytes) break;
    form->parameters.push_back({static_cast<uint16_t>(offset), static_cast<uint16_t>(bytes)});
    form->argument_bytes = std::max(form->argument_bytes, offset + bytes);
  }
  return form;
}

std::shared_ptr<const MemoryForm> describe(const MemoryShape& shape) {
  return std::make_shared<MemoryForm>(shape);
}

/// A launch as the program made it.
struct LaunchRequest {
  LaunchShape shape;
  Dimensions grid;
  void** values;
  const void* packed = nullptr;

  /// False if `extra` is anything but one buffer with its size.
  bool take_extra(void** extra) {
    if (!extra) return true;
    const size_t* bytes = nullptr;
    for (; extra[0] != nullptr; extra += 2) {
      const auto key = reinterpret_cast<uintptr_t>(extra[0]);
      if (key == kExtraBuffer && !packed)
        packed = extra[1];
      else if (key == kExtraBufferSize && !bytes)
        bytes = static_cast<const size_t*>(extra[1]);
      else
        return false;
    }
    if (values || !packed || !bytes || *bytes > LaunchForm::kMostArgumentBytes) return false;
    shape.packed_bytes = *bytes;
    return true;
  }

  /// False if the attribute is not understood.
  bool take(const LaunchAttribute& attribute) {
    const unsigned* value = attribute.value;
    switch (attribute.id) {
      case kIgnoredAttribute: return true;
      case kCooperative: return value[0] == 0;
      case kProgrammatic: shape.is_programmatic = value[0] != 0; return value[0] <= 1;
      case kCluster: shape.cluster = {value[0], value[1], value[2]}; return value[0] != 0;
      case kClusterPolicy: shape.cluster_policy = value[0]; return value[0] != shape.kUnset;
      default: return false;
    }
  }

  /// Empty if the driver might refuse this launch, although it accepted one of the same form.
  std::span<const std::byte> pack(const LaunchForm& form, LaunchBytes& bytes) const {
    if (!form.can_be_held) return {};
    for (int axis = 0; axis < 3; ++axis) {
      const unsigned unit = form.grid_unit[axis];
      if (grid[axis] == 0 || uint64_t{grid[axis]} * unit > kLargestGrid[axis] ||
          (unit > 1 && grid[axis] % unit != 0))
        return {};
    }
    bytes.grid = grid;
    bytes.padding = 0;
    if (packed)
      std::memcpy(bytes.arguments, packed, form.argument_bytes);
    else
      std::memset(bytes.arguments, 0, form.argument_bytes);  // so that the gaps compare equal
    for (size_t i = 0; i < form.parameters.size(); ++i) {
      if (!values || !values[i]) return {};
      std::memcpy(bytes.arguments + form.parameters[i].offset, values[i], form.parameters[i].bytes);
    }
    return std::as_bytes(std::span(&bytes, 1))
        .first(offsetof(LaunchBytes, arguments) + form.argument_bytes);
  }
};

// After a device fault the context is not intact, and the call has to report that fault.
bool may_hold_now(Context& context, Handle stream) {
  int capture = 0;
  return !batch::Pause::active() && context.target.is_intact() &&
         driver.cuStreamIsCapturing(stream, &capture) == 0 && capture == 0;
}

/// A launch, fill or copy, as Engine::submit takes it. `pack` gives its bytes for a form.
template <class Shape, class Pack>
struct CommandRequest {
  const Call& call;
  Context& context;
  const Handle stream;
  const Shape& shape;
  const uint64_t signature;
  Pack pack;

  bool needs(const batch::List& list) const { return OrderedWith{&context, stream}(context, list); }
  int pass() const { return call.forward(); }
  bool may_hold() const {
    return (call.current == context.handle || !call.current) && may_hold_now(context, stream);
  }
  auto find() const { return context.objects.find(stream, shape); }
  void accepted(const batch::Pause::Witness& witness) const {
    const batch::Entered entered(context.target);
    keep_books([&] { context.objects.add(describe(shape), witness); });
  }
};

template <class Shape, class Pack>
int handle(const Call& call, Context& context, Handle stream, Shape shape, uint64_t signature,
           Pack pack) {
  shape.has_current_context = call.current != nullptr;
  if (process.is_reporting && context.pacer().was_on_other_than(stream))
    count_end_of_batch("a change of stream", context.pacer().before_other_call());
  return context.submit(CommandRequest<Shape, Pack>{call, context, stream, shape, signature, pack});
}

/// For a launch that is never held. Its attributes may name an event.
int pass_launch(const Call& call, Context* home, Handle stream) {
  const OrderedWith ordered{home, stream};
  const bool may_name_event = call.entry.role == Role::kLaunchWithAttributes;
  if (process.is_reporting) count_launch_never_held();
  if (batch::Scope::current) batch::Scope::current->count(batch::Route::kNeverHeld);
  return submit(call, home, [&](Context& context, const batch::List& list) {
    return ordered(context, list) || (may_name_event && has_any_record(list));
  });
}

int handle_launch(const Call& call, Handle stream, const LaunchRequest& request,
                  bool is_understood) {
  Context* home = context_of(call, stream);
  if (!home || !is_understood || stream == kPerThreadStream) return pass_launch(call, home, stream);
  LaunchBytes bytes;
  return handle(call, *home, stream, request.shape, request.shape.hash(),
                [&](const LaunchForm& form) { return request.pack(form, bytes); });
}

int handle_transfer(const Call& call, MemoryShape shape, const MemoryBytes& bytes) {
  const Handle stream = call.stream();
  Context* home = context_of(call, stream);
  const bool is_copy = shape.kind == batch::Kind::kCopy;
  const size_t size = shape.count * shape.element_bytes;
  if (!home || stream == kPerThreadStream || shape.count == 0 || shape.count > SIZE_MAX / 4 ||
      bytes.to % shape.element_bytes != 0 ||
      (is_copy && std::max(bytes.to, bytes.source) - std::min(bytes.to, bytes.source) < size))
    return handlers::on_stream(call);

  shape.to_allocation = home->objects.allocation_of(bytes.to, size);
  shape.from_allocation =
      is_copy ? home->objects.allocation_of(bytes.source, size) : shape.to_allocation;
  if (shape.to_allocation == 0 || shape.from_allocation == 0) return handlers::on_stream(call);
  shape.alignments = bytes.to % 256 | (is_copy ? bytes.source % 256 << 8 : 0);

  // Threads that do the same to arrays of their own are to share one choice.
  const uint64_t signature = batch::mix(shape.element_bytes + is_copy * 8, shape.count);
  return handle(call, *home, stream, shape, signature,
                [&](const MemoryForm&) { return std::as_bytes(std::span(&bytes, 1)); });
}

}  // namespace

int handlers::launch(const Call& call) {
  const auto size = [&](size_t position) { return call.argument<unsigned>(position); };
  LaunchRequest request{.shape = {.handle = call.argument<Handle>(0),
                                  .block = {size(4), size(5), size(6)},
                                  .shared_bytes = size(7)},
                        .grid = {size(1), size(2), size(3)},
                        .values = call.argument<void**>(9)};
  const bool is_understood = request.take_extra(call.argument<void**>(10));
  return handle_launch(call, call.stream(), request, is_understood);
}

int handlers::launch_with_attributes(const Call& call) {
  const auto* config = call.argument<const LaunchConfig*>(0);
  if (!config || (config->attribute_count > 0 && !config->attributes)) return call.forward();
  LaunchRequest request{.shape = {.handle = call.argument<Handle>(1),
                                  .block = std::to_array(config->block),
                                  .shared_bytes = config->shared_bytes},
                        .grid = std::to_array(config->grid),
                        .values = call.argument<void**>(2)};
  const bool is_understood =
      request.take_extra(call.argument<void**>(3)) &&
      std::ranges::all_of(
          std::span(config->attributes, config->attribute_count),
          [&](const LaunchAttribute& attribute) { return request.take(attribute); });
  return handle_launch(call, call.stream_named(config->stream), request, is_understood);
}

int handlers::fill(const Call& call, unsigned element_bytes) {
  const Address value = call.argument<unsigned>(1) & (~0U >> (32 - 8 * element_bytes));
  return handle_transfer(call, {batch::Kind::kFill, element_bytes, call.argument<size_t>(2)},
                         {call.argument<Address>(0), value});
}

int handlers::copy(const Call& call) {
  return handle_transfer(call, {batch::Kind::kCopy, 1, call.argument<size_t>(2)},
                         {call.argument<Address>(0), call.argument<Address>(1)});
}

// A record that could be held leaves the pacer's batch open, whether or not a list is.
int handlers::record(const Call& call, unsigned flags) {
  const auto event = call.argument<Handle>(0);
  const OrderedWith ordered{context_of(call, call.stream()), call.stream()};
  const auto needs = [&](Context& context, const batch::List& list) {
    return ordered(context, list) || has_record(list, event);
  };
  Context* home = ordered.home;
  std::shared_ptr<const RecordForm> form;
  if (home && flags == 0 && home->pacer().is_batching_on(ordered.stream))
    keep_books([&] { form = home->objects.record_of(event); });
  if (!form) return submit(call, home, needs);

  if (!home->batcher.is_empty() && call.current == home->handle &&
      may_hold_now(*home, ordered.stream) &&
      home->batcher.hold_record(ordered.stream, std::move(form)))
    return 0;
  home->batcher.send_before_call([&](const auto& list) { return needs(*home, list); },
                                 Also::kOlder);
  const Submitting submitting(home);
  return call.forward();
}

}  // namespace rill::dropin::cuda
