// What each of the driver's entry points has to do with held work.
#pragma once

#include <cstdint>
#include <string_view>

namespace rill::dropin::cuda {

enum class Role : uint8_t {
  /// Observes no work and never waits for the device. It is not even intercepted.
  kHarmless,
  /// Observes no work, but may wait for a running kernel, which may be waiting for a held one.
  kMayBlock,
  /// Submits to a stream, in a way that is never held.
  kOnStream,
  /// The same on the default stream, and waits for the device.
  kBlockingCopy,
  /// Waits for every stream, or takes away something that any held work could be using.
  kOnAllStreams,
  /// Changes how later launches run, but no result of a held one: treated as kMayBlock, and no
  /// executable is launched again.
  kRevoking,
  /// May change what a launch means: sends everything, and drops every executable.
  kInvalidating,
  /// Unknown to this release, and so treated as kInvalidating.
  kUnclassified,

  // The rest have a handler each.
  kLaunch,
  kLaunchWithAttributes,
  kFill8,
  kFill16,
  kFill32,
  kCopy,
  kRecord,
  kRecordWithFlags,
  kWaitForEvent,
  kLaunchGraph,
  kSynchronizeStream,
  kSynchronizeEvent,
  kSynchronizeContext,
  kQueryStream,
  kQueryEvent,
  kCreateStream,
  kChangeStream,
  kDestroyStream,
  kCreateEvent,
  kDestroyEvent,
  kAllocate,
  kAllocatePitched,
  kFree,
  kFreeOnStream,
  kUnloadModule,
  kQueryFunction,
  kSetFunction,
  kSetKernel,
  kBeginCapture,
  kEndCapture,
  kDestroyContext,
  kRetainPrimaryContext,
  kReleasePrimaryContext,
  kResetPrimaryContext,
  kShareContext,  ///< green contexts, and the reference counts of CUDA 3
  kGetProcAddress,
};

struct Classification {
  static constexpr int kNone = -1;

  Role role = Role::kUnclassified;
  /// The position of the parameter that matters to the role, which is the stream wherever there is
  /// one. A call that works on the default stream has none.
  int subject = kNone;
  /// Whether the default stream is the calling thread's, as in `_ptsz` and `_ptds` entry points.
  bool is_per_thread = false;
};

/// `name` is that of an export, with its version. Another version is another entry point.
Classification classify(std::string_view name);

}  // namespace rill::dropin::cuda
