#include "src/stream/native_streams.hpp"

#include <algorithm>
#include <utility>

namespace rill::core {
namespace {

constexpr int kLowestPriority = RILL_HELPER_PRIORITY + 1;
constexpr size_t kMostParkedAdopted = 64;

}  // namespace

void OwnedStream::free(Context& context) noexcept {
  context.call_or_report<&rill_backend::stream_destroy>(native);
}

std::unique_ptr<OwnedStream> NativeStreams::create(bool blocking, int priority) {
  {
    const base::Lock lock(mutex_);
    for (Disposable& item : parked_) {
      auto& parked = static_cast<OwnedStream&>(item);
      if (parked.blocking != blocking || parked.priority != priority) continue;
      parked_.erase(parked);
      return std::unique_ptr<OwnedStream>(&parked);
    }
  }
  auto stream = std::make_unique<OwnedStream>();
  stream->native = create_native(blocking, std::clamp(priority, kLowestPriority, -kLowestPriority));
  stream->is_reusable = true;
  stream->blocking = blocking;
  stream->priority = priority;
  return stream;
}

void NativeStreams::destroy(std::unique_ptr<OwnedStream> stream, bool may_block) noexcept {
  Disposables due;
  if (!may_block) {
    due.push_back(*stream.release());
    take_parked(due);
  } else if (const base::Lock lock(mutex_); stream->is_reusable) {
    parked_.push_front(*stream.release());
  } else {
    parked_adopted_.push_back(*stream.release());
    if (parked_adopted_count_ < kMostParkedAdopted)
      ++parked_adopted_count_;
    else
      due.push_back(*parked_adopted_.pop_front());
  }
  free_here(context_, due);
}

void NativeStreams::take_parked(Disposables& streams) noexcept {
  const base::Lock lock(mutex_);
  streams.splice(parked_);
  streams.splice(parked_adopted_);
  parked_adopted_count_ = 0;
}

void* NativeStreams::create_native(bool blocking, int priority) {
  void* native = nullptr;
  const Relaxed relaxed(context_);
  try {
    context_.call<&rill_backend::stream_create>(blocking, priority, &native);
  } catch (const Failure& failure) {
    if (failure.status != RILL_ERROR_OUT_OF_MEMORY) throw;
    context_.fail(failure.status, "the driver's limit on streams was reached with {} alive ({})",
                  stream_count_.load(), failure.text);
  }
  return native;
}

bool NativeStreams::is_idle(void* native) const {
  int idle = 0;
  const Relaxed relaxed(context_);
  try {
    context_.call<&rill_backend::stream_query>(native, &idle);
  } catch (const Failure& failure) {
    // HIP 5.7 and 6.0 refuse, harmlessly, while any stream captures in global mode.
    if (failure.status != RILL_ERROR_CAPTURE) throw;
  }
  return idle;
}

void* NativeStreams::take_helper() {
  {
    const base::Lock lock(mutex_);
    if (!busy_helpers_.empty() && is_idle(busy_helpers_.front())) {
      helpers_.push_back(busy_helpers_.front());
      busy_helpers_.erase(busy_helpers_.begin());
    }
    if (!helpers_.empty()) {
      void* native = helpers_.back();
      helpers_.pop_back();
      return native;
    }
    if (busy_helpers_.capacity() <= helper_count_) {
      helpers_.reserve(2 * helper_count_ + 4);
      busy_helpers_.reserve(2 * helper_count_ + 4);
    }
    ++helper_count_;
  }
  return create_native(false, RILL_HELPER_PRIORITY);
}

void NativeStreams::give_back_helper(void* native, bool may_be_busy) noexcept {
  const base::Lock lock(mutex_);
  (may_be_busy ? busy_helpers_ : helpers_).push_back(native);
}

bool NativeStreams::has_only_used_helpers(size_t count) {
  const base::Lock lock(mutex_);
  return helper_count_ >= count && helpers_.empty();
}

void NativeStreams::note_device_idle() {
  const base::Lock lock(mutex_);
  helpers_.insert(helpers_.end(), busy_helpers_.begin(), busy_helpers_.end());
  busy_helpers_.clear();
}

void NativeStreams::trim_helpers(bool (*may_destroy)(Context&)) {
  struct Idle {
    ~Idle() {
      for (void* native : helpers) streams.give_back_helper(native);
    }
    NativeStreams& streams;
    std::vector<void*> helpers;
  } idle{*this};
  {
    const base::Lock lock(mutex_);
    idle.helpers = helpers_;
    helpers_.clear();
  }
  if (!may_destroy(context_)) return;
  const Relaxed relaxed(context_);
  for (void* native : idle.helpers) context_.call_or_report<&rill_backend::stream_destroy>(native);
  const base::Lock lock(mutex_);
  helper_count_ -= std::exchange(idle.helpers, {}).size();
}

}  // namespace rill::core
