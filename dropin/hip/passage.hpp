// The way of one call through the drop-in: ordered when it is built, published when it ends.
#pragma once

#include "dropin/hip/device.hpp"
#include "dropin/hip/runtime.hpp"

namespace rill::dropin {

inline bool is_null(Stream stream) {
  return !stream || (stream == legacy_stream() && version.has_legacy_handle());
}

enum class Kind : uint8_t {
  kWork,         // if it is on the null stream, it may run on the join stream instead
  kWorkInPlace,  // it may not
  kWait,         // for an event, with Version::waits_skip_null_order
  kQuery,
  kSynchronize,
};

/// The real null stream of a device that need not be current. A negative ordinal means none.
struct NullStreamOf {
  int ordinal;
};

class Passage {
 public:
  Passage(Stream stream, Kind kind);
  explicit Passage(NullStreamOf device, Purpose purpose = Purpose::kWork);
  ~Passage();
  Passage(const Passage&) = delete;

  /// If this is not 0 the order could not be kept, and the call must not be made.
  int error() const { return error_; }

  bool redirected() const { return route_ == Route::kJoinStream; }

  /// What to give the runtime in place of the program's handle.
  Stream substitute(Stream handle) const {
    return redirected() ? device_->join_stream() : route_ == Route::kNull ? nullptr : handle;
  }

  /// The stream's device.
  int ordinal() const;

  /// The call has shown that the stream had finished, so later work has nothing to wait for.
  void found_finished(Kind kind);

 private:
  enum class Route : uint8_t { kDirect, kMember, kPerThread, kJoinStream, kNull };

  void enter_null_stream(Kind kind);
  void enter_real_null(Purpose purpose);
  void enter_per_thread(Kind kind);
  void enter_created(Kind kind);
  void enter_member(Member& member, Kind kind, Route route);

  Stream stream_ = nullptr;
  Device* device_ = nullptr;
  Member* member_ = nullptr;
  Device::Progress progress_;
  int ordinal_ = -1;
  int error_ = 0;
  Route route_ = Route::kDirect;
  bool finished_ = false;
  bool is_null_query_ = false;
};

}  // namespace rill::dropin
