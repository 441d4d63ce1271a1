// co_await for device work. Needs C++20.
#pragma once

#include <coroutine>
#include <rill/completion.hpp>

namespace rill {

/// `co_await rill::after(queue, stream)`. The coroutine resumes inside a poll of the queue, and the
/// expression throws if the work failed.
template <class Source>
class [[nodiscard]] Awaitable {
 public:
  Awaitable(const CompletionQueue& queue, Source source) : queue_(queue), source_(source) {}

  bool await_ready() const noexcept { return false; }
  void await_suspend(std::coroutine_handle<> coroutine) {
    queue_.after(source_, [this, coroutine](Status status) {
      status_ = std::move(status);
      coroutine.resume();
    });
  }
  void await_resume() const { status_.check(); }

 private:
  const CompletionQueue& queue_;
  Source source_;
  Status status_;
};

inline Awaitable<StreamRef> after(const CompletionQueue& queue, StreamRef stream) {
  return {queue, stream};
}

inline Awaitable<const Event&> after(const CompletionQueue& queue, const Event& event) {
  return {queue, event};
}

}  // namespace rill
