/// @file
/// Continuations that run on the host when device work has finished.
#pragma once

#include <atomic>
#include <cstring>
#include <exception>
#include <list>
#include <mutex>
#include <rill/progress.hpp>
#include <rill/stream.hpp>

namespace rill {

/// Any number of threads may submit and poll. A continuation runs exactly once, in order per
/// stream, and may call rill and the vendor's API.
///
/// If one throws, the others still run, and `poll` or `synchronize` rethrows: one exception a call,
/// oldest first. Those that nobody collects go to the error handler. On rill's own thread an
/// exception goes to the handler at once, and is also kept for rethrowing unless another is.
///
/// If the queue is destroyed with work pending, rill's background thread runs the rest. Call
/// `synchronize` first if they refer to anything that is about to go.
class CompletionQueue {
 public:
  /// While work is being submitted, polls batch their questions to the driver. `max_delay` bounds
  /// what that adds to a continuation's delay; zero means always ask.
  /// @blocks No. @threads Any. @capture Legal.
  explicit CompletionQueue(Background background = Background::off,
                           std::chrono::nanoseconds max_delay = std::chrono::microseconds(100)) {
    auto state = std::make_unique<State>();
    const rill_completion_queue_options options{sizeof options, background == Background::on,
                                                max_delay.count() > 0 ? max_delay.count() : -1,
                                                &detail::destroy<State>, state.get()};
    state->handle = detail::get<rill_completion_queue*>(rill_completion_queue_create, &options);
    state_.reset(state.release());
  }

  /// Runs `function` after the stream's work so far. It takes a Status, and may be move-only.
  /// @blocks On a full queue. @threads Any. @capture An error.
  template <class Function>
  void after(StreamRef stream, Function function) const {
    add(rill_completion_queue_closure_after_stream, stream.handle(), std::move(function));
  }
  /// The same, after the event's latest record.
  /// @blocks On a full queue. @threads Any. @capture An error for an event that was recorded in it.
  template <class Function>
  void after(const Event& event, Function function) const {
    add(rill_completion_queue_closure_after_event, event.handle(), std::move(function));
  }

  /// Runs what is due, and says whether any work remains. It calls no driver when idle.
  /// @blocks No. @threads Any. @capture Legal.
  bool poll() const {
    const bool remains = detail::get<size_t>(rill_completion_queue_poll, handle()) > 0;
    state_->thrown.rethrow();
    return remains;
  }
  /// How many continuations have yet to finish.
  /// @blocks No. @threads Any. @capture Legal.
  size_t pending() const { return detail::get<size_t>(rill_completion_queue_pending, handle()); }
  /// For an event loop: readable from when a continuation is due until the next `poll`. The queue
  /// owns it. Not for a queue with `Background::on`.
  /// @blocks No. @threads Any. @capture Legal.
  int descriptor() const { return detail::get<int>(rill_completion_queue_descriptor, handle()); }
  /// Polls until nothing is pending. Not from one of the queue's own continuations.
  /// @blocks Yes, as a wait. @threads Any. @capture Legal.
  void synchronize(Wait limit = {}) const {
    const rill_wait_options options = limit.options();
    detail::check(rill_completion_queue_synchronize(handle(), &options));
    state_->thrown.rethrow();
  }

  /// The C API's handle. @local
  rill_completion_queue* handle() const noexcept { return state_ ? state_->handle : nullptr; }
  /// False if it is empty. @local
  explicit operator bool() const noexcept { return state_ != nullptr; }

 private:
  class Thrown {
   public:
    ~Thrown() { report(); }

    void report() noexcept {
      while (any_) {
        try {
          rethrow();
        } catch (...) {
          detail::report_exception("a continuation");
        }
      }
    }

    void keep_current() noexcept {
      const std::lock_guard<std::mutex> lock(mutex_);
      try {
        exceptions_.push_back(std::current_exception());
        any_ = true;
        return;
      } catch (const std::bad_alloc&) {
      }
      detail::report_exception("a continuation");
    }

    bool any() const { return any_; }

    void rethrow() {
      if (!any_.load(std::memory_order_acquire)) return;
      const std::lock_guard<std::mutex> lock(mutex_);
      if (exceptions_.empty()) return;
      const std::exception_ptr oldest = std::move(exceptions_.front());
      exceptions_.pop_front();
      any_ = !exceptions_.empty();
      std::rethrow_exception(oldest);
    }

   private:
    std::atomic<bool> any_{false};
    std::mutex mutex_;
    std::list<std::exception_ptr> exceptions_;
  };

  /// It belongs to the C API's queue, which lasts until its last continuation has run.
  struct State {
    rill_completion_queue* handle = nullptr;
    Thrown thrown;
  };

  struct Close {
    void operator()(State* state) const noexcept {
      state->thrown.report();
      rill_completion_queue_destroy(state->handle);
    }
  };

  template <class Function>
  struct Continuation {
    static void run(const rill_error* error, void* data) {
      Continuation& self = *static_cast<Continuation*>(data);
      try {
        std::move(self.function)(Status(error));
      } catch (...) {
        detail::rethrow_if_thread_ends();
        // Nobody may ever poll. One is kept all the same, so that a `synchronize` does not succeed.
        const bool background = rill_on_background_thread();
        if (background) detail::report_exception("a continuation");
        if (!background || !self.state->thrown.any()) self.state->thrown.keep_current();
      }
    }

    Function function;
    State* state;
  };

  /// Only a function that does not fit into a closure is allocated.
  template <class Submit, class Source, class Function>
  void add(Submit submit, Source* source, Function function) const {
    static_assert(std::is_invocable_v<Function, Status>, "a continuation takes a rill::Status");
    using Data = Continuation<Function>;
    if constexpr (std::is_trivially_copyable_v<Function> &&
                  sizeof(Data) <= sizeof(rill_closure::data) &&
                  alignof(Data) <= alignof(uint64_t)) {
      const Data data{std::move(function), state_.get()};
      rill_closure closure{&Data::run, {}};
      std::memcpy(closure.data, &data, sizeof data);
      detail::check(submit(handle(), source, &closure));
    } else {
      auto owned = std::make_unique<Function>(std::move(function));
      add(submit, source, [boxed = owned.get()](Status status) {
        const std::unique_ptr<Function> once(boxed);
        std::move (*once)(std::move(status));
      });
      static_cast<void>(owned.release());
    }
  }

  std::unique_ptr<State, Close> state_;
};

}  // namespace rill
