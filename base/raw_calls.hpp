// How the CUDA drop-in tells librill's checker of the program's own calls to the driver.
#pragma once

#include <cstddef>
#include <cstdint>

namespace rill::base {

struct RawCall {
  enum Kind : uint8_t {
    kLaunch,
    kTransfer,    ///< a copy or a fill
    kUnseenWork,  ///< whose accesses are not known
    kUnseenWait,  ///< after which the stream may follow any other
    kRecord,
    kShareEvent,  ///< a graph may record it from now on
    kWait,
    kAwaitStream,  ///< a synchronization or a query
    kAwaitEvent,
    kAwaitContext,
    kAllocate,
    kFree,  ///< it waits for the context first, if it `blocks`
    kDestroyStream,
    kDestroyEvent,
  };

  /// Layers of rows. A pitch of 0 means no gap.
  struct Side {
    const void* data = nullptr;  ///< null if there is none, or it is no linear memory
    size_t pitch = 0, layer_pitch = 0;
  };

  Kind kind = kUnseenWork;
  int ordinal = 0;
  void* context = nullptr;
  void* stream = nullptr;
  bool is_blocking_stream = false, is_capturing = false;
  void* event = nullptr;
  /// Unseen work that may tell the host how far the stream has got, as a host function can.
  bool may_signal = false;

  const char* kernel = nullptr;  ///< its symbol
  void* const* arguments = nullptr;
  const size_t* argument_bytes = nullptr;
  size_t argument_count = 0;

  /// Of a transfer. For an allocation or a free, `to` and `row_bytes` are its memory.
  Side to, from;
  size_t row_bytes = 0, rows = 1, layers = 1;
  bool blocks = false;  ///< like cudaMemcpy or cudaFree, and unlike their asynchronous forms
  /// The allocation is pinned, and shares no page with another.
  bool has_own_pages = false;

  /// Makes the call, and returns the driver's code. Null for an allocation, which has been made.
  int (*forward)(const void* call) = nullptr;
  const void* call = nullptr;
};

struct RawCallChecker {
  /// librill's code, whose calls to the driver are not the program's.
  const char *begin, *end;
  /// Makes the call, and returns its code.
  int (*check)(const RawCall& call);
};

/// The name by which librill exports one.
inline constexpr const char* kRawCallChecker = "rill_raw_call_checker";

}  // namespace rill::base
