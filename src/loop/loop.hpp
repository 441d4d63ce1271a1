// A loop: a scope of the batching engine around each call of a body. The engine is the CUDA
// drop-in's where that is loaded, and otherwise, in `graph` mode, librill's own.
#pragma once

#include <optional>

#include "src/loop/own_engine.hpp"

struct rill_loop {};

namespace rill::core {

class Loop : public rill_loop {
 public:
  struct Body {
    void operator()() const;

    rill_loop_body function;
    void* user;
  };

  Loop(Stream& stream, rill_loop_mode mode, bool is_checked);
  ~Loop();

  /// 0 is no key.
  void run(uint64_t key, Body body);
  /// Sends what the calling thread holds, in either engine.
  static void send_held();

  rill_loop_info describe();
  Stream& stream() const { return *stream_; }

  /// What the program's handle holds. A step holds it too, since a body may destroy its loop.
  std::shared_ptr<Loop> handle;
  rill_loop_mode traced_choice = RILL_LOOP_AUTO;

 private:
  void limit_lead();

  const StreamPtr stream_;
  const char* eager_because_ = nullptr;  // null if its steps can be batched
  void* dropin_scope_ = nullptr;
  std::optional<OwnScope> own_scope_;

  std::atomic<std::thread::id> runner_;  // the thread that is in a step
  uint64_t steps_ = 0;
  EventPtr lead_marker_;
  uint64_t lead_position_ = 0;  // the stream's, once that marker was placed
  Clock::duration lead_patience_ = std::chrono::seconds(1);
  char reason_[192] = {};
};

/// Keeps the context's markers out of the middle of the drop-in's batches, in loops and outside.
void watch_dropin_batches(Context& context);

}  // namespace rill::core
