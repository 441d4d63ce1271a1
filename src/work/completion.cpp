#include "src/work/completion.hpp"

#include <sys/eventfd.h>
#include <unistd.h>

#include <cstring>

#include "src/stream/event_queries.hpp"
#include "src/stream/ordering.hpp"
#include "src/stream/synchronize.hpp"
#include "src/timeline/retirement.hpp"

namespace rill::core {
namespace {

using namespace std::chrono_literals;

constexpr auto kDefaultDelay = 100us;
constexpr size_t kSpareChains = 64;

/// The queues whose continuations this thread is inside, innermost first.
struct Running {
  const CompletionQueue* queue;
  const Running* outer;
};
thread_local struct {
  const Running* running = nullptr;
  const CompletionQueue* added_to = nullptr;  // since the thread's last poll; may dangle
} thread_state;

[[gnu::cold]] void deliver_fatal(Context& context, rill_closure& closure) {
  ErrorRecord record;
  try {
    context.check_alive();
  } catch (...) {
    record.assign_exception("work");
  }
  retire_all(context);
  closure.function(&record.error(), closure.data);
}

/// Whether what waits there may run: the work is done, or never will be.
bool is_due(const Stream* stream, uint64_t sequence) {
  return !stream || sequence <= stream->timeline.completed() || stream->context.at_rest();
}

/// Asks streams how far they have got, and relaxes the thread's capture mode once for them all.
class Asker {
 public:
  /// Returns whether the stream has moved.
  bool ask(Stream* stream) {
    if (!stream || stream->context.dead()) return false;
    if (!relaxed_ || !relaxed_->covers(stream->context)) relaxed_.emplace(stream->context);
    try {
      return stream->timeline.advance(*relaxed_);
    } catch (const Failure& failure) {
      if (!is_fatal(failure.status)) throw;
      return false;
    }
  }

  /// Whether a chain's first continuation is due. `moved` says whether its stream has.
  template <class Chain>
  bool ask(const Chain& chain, bool& moved) {
    moved = ask(chain.stream.get());
    const auto* stand_in = chain.first_stand_in.load(std::memory_order_acquire);
    if (!stand_in) [[likely]]
      return is_due(chain.stream.get(), chain.first.load(std::memory_order_acquire));
    ask(stand_in->helper.get());
    return is_due(stand_in->helper.get(), stand_in->sequence);
  }

 private:
  std::optional<Relaxed> relaxed_;
};

}  // namespace

// A sweep, and the submission before it, take the rest of the delay.
CompletionQueue::CompletionQueue(const rill_completion_queue_options& options)
    : PolledQueue((options.max_delay_ns == 0 ? kDefaultDelay
                                             : std::chrono::nanoseconds(std::clamp<int64_t>(
                                                   options.max_delay_ns, 0, INT64_MAX / 4))) /
                  20 * 17),
      background_(options.background ? Background::polls : Background::nothing) {
  spare_chains_.reserve(kSpareChains);
}

CompletionQueue& CompletionQueue::create(const rill_completion_queue_options& options) {
  const auto queue = std::make_shared<CompletionQueue>(options);
  BackgroundPoller& poller = BackgroundPoller::get();  // made now, because `close` cannot fail
  if (options.background) poller.service.start();
  queue->handle_ = queue;
  queue->owner_.take(options.release, options.user);
  if (options.background) poller.add(*queue);
  return *queue;
}

void CompletionQueue::close() noexcept {
  if (background_ == Background::nothing && pending() == 0) {
    const auto last = std::move(handle_);
    return;
  }
  {
    const base::Lock lock(mutex_);
    if (descriptor_ >= 0) ::close(std::exchange(descriptor_, -1));
    signalled_ = false;
  }
  BackgroundPoller& poller = BackgroundPoller::get();
  if (!threads_stopped()) or_report("destroy completion queue", [&] { poller.service.start(); });
  if (background_.exchange(Background::polls) == Background::nothing) poller.add(*this);
  poller.orphan(*this);
}

// ---- Adding

void CompletionQueue::Chain::note_first() {
  first.store(entries.front().sequence, std::memory_order_release);
  first_stand_in.store(entries.front().stand_in.get(), std::memory_order_release);
}

size_t CompletionQueue::count_pending(int change) {
  const size_t count = pending_.load(std::memory_order_relaxed) + change;
  pending_.store(count, std::memory_order_release);
  return count;
}

[[gnu::hot]] void CompletionQueue::add(uint64_t key, Stream* stream, Entry&& entry) {
  base::Lock lock(mutex_);
  auto found = chains_.find(key);
  if (found == chains_.end()) {
    if (spare_chains_.empty()) {
      ChainMap maker;
      maker[key].entries.make_room();
      spare_chains_.push_back(maker.extract(key));
    }
    spare_chains_.back().key() = key;
    found = chains_.insert(std::move(spare_chains_.back())).position;
    spare_chains_.pop_back();
    found->second.key = key;
    if (stream) found->second.stream = StreamPtr(*stream);
    arriving_.push_back(found->second);
    any_arriving_.store(true, std::memory_order_release);
  }
  Chain& chain = found->second;
  if (entry.stand_in) chain.helper = entry.stand_in->helper;
  const bool may_be_first =
      chain.entries.empty() || entry.sequence <= chain.first.load(std::memory_order_relaxed);
  chain.entries.insert(entry);
  if (may_be_first) chain.note_first();
  submitted_.store(true, std::memory_order_relaxed);
  thread_state.added_to = this;
  const bool wake = count_pending(+1) == 1 && background_ != Background::nothing;
  lock.unlock();  // from here on the continuation may run, and destroy the queue
  if (wake) BackgroundPoller::get().service.wake();
}

void CompletionQueue::after(Stream& handle, const rill_closure& closure) {
  Stream& stream = resolve(handle);
  add(stream.id, &stream, {checkpoint(stream), closure});
}

void CompletionQueue::after(Event& event, const rill_closure& closure) {
  check_not_captured(event);
  Stream* stream = stream_of(event);
  if (event.load() != Event::State::shared) {
    if (!stream) return add(0, nullptr, {0, closure});
    stream->timeline.track(event);
    return add(stream->id, stream, {event.sequence, closure});
  }
  // It keeps its place among the continuations of the stream that rill last recorded it on.
  const uint64_t key = stream ? stream->id : event.sequence;
  auto stand_in = std::make_unique<StandIn>();
  {
    const base::Lock lock(mutex_);
    if (const auto chain = chains_.find(key); chain != chains_.end())
      stand_in->helper = chain->second.helper.lock();
  }
  if (!stand_in->helper) stand_in->helper = create_helper_stream(event.context);
  wait(*stand_in->helper, event);
  stand_in->sequence = checkpoint(*stand_in->helper);
  add(key, stream, {event.sequence, closure, std::move(stand_in)});
}

// ---- Polling

// A caller that submits between polls is busy, and one question can then answer for many tasks.
// A caller that only polls is waiting, and is answered at once.
bool CompletionQueue::should_sweep() {
  if (pace_ == 0ns) return true;
  // With several threads, another's poll may have come between this one's submission and its poll.
  const bool own = std::exchange(thread_state.added_to, nullptr) == this;
  if (submitted_.load(std::memory_order_relaxed))
    submitted_.store(false, std::memory_order_relaxed);
  else if (!own)
    return true;
  const Clock::time_point now = Clock::now();
  if (now < next_sweep_.load(std::memory_order_relaxed)) return false;
  next_sweep_.store(now + pace_, std::memory_order_relaxed);
  return true;
}

void CompletionQueue::admit_arrivals() {
  if (!any_arriving_.load(std::memory_order_acquire)) return;
  const base::Lock lock(mutex_);
  watched_.splice(arriving_);
  any_arriving_.store(false, std::memory_order_relaxed);
}

// It stops at a chain that is due, so that continuations do not wait while other streams are asked.
[[gnu::hot]] CompletionQueue::Chain* CompletionQueue::sweep(bool from_start) {
  if ((!from_start && !unasked_.load(std::memory_order_relaxed)) || !sweeping_.try_lock())
    return nullptr;
  const base::Lock only_one(sweeping_, std::adopt_lock);
  if (from_start) admit_arrivals();
  Chain* next = from_start ? watched_.front() : unasked_.load(std::memory_order_relaxed);
  unasked_.store(nullptr, std::memory_order_relaxed);
  for (Asker asker; next;) {
    Chain& chain = *std::exchange(next, Chains::next(*next));
    if (bool moved = false; !asker.ask(chain, moved) && !moved) continue;
    watched_.erase(chain);
    unasked_.store(next, std::memory_order_relaxed);
    return &chain;
  }
  return nullptr;
}

void CompletionQueue::put_back(Chain& chain) {
  if (!chain.entries.empty()) {
    arriving_.push_back(chain);
    any_arriving_.store(true, std::memory_order_release);
    return;
  }
  auto node = chains_.extract(chain.key);
  chain.stream = {};  // under the lock, so before the queue's destruction can return
  if (spare_chains_.size() < spare_chains_.capacity()) spare_chains_.push_back(std::move(node));
}

[[gnu::hot]] bool CompletionQueue::run(Chain& chain) {
  if (chain.stream && chain.stream->may_retire()) retire(*chain.stream);
  const Running*& running = thread_state.running;
  const Running inside{this, running};
  running = &inside;
  bool ran = false;
  base::Lock lock(mutex_);
  // Continuations that these add wait for a later poll.
  for (size_t left = chain.entries.size(); left > 0; --left) {
    const StandIn* stand_in = chain.entries.front().stand_in.get();
    Stream* source = stand_in ? stand_in->helper.get() : chain.stream.get();
    const uint64_t sequence = stand_in ? stand_in->sequence : chain.entries.front().sequence;
    if (!is_due(source, sequence) || (threads_stopped() && on_own_thread())) break;
    Entry entry = chain.entries.pop_front();
    if (!chain.entries.empty()) chain.note_first();
    lock.unlock();
    ran = true;
    try {
      or_report_unwinding("continuation", [&, stand_in = std::move(entry.stand_in)] {
        assert_no_lock();
        if (!source || sequence <= source->timeline.completed()) [[likely]]
          entry.closure.function(nullptr, entry.closure.data);
        else
          deliver_fatal(source->context, entry.closure);
      });
    } catch (...) {  // it has ended the thread
      const base::Lock relock(mutex_);
      put_back(chain);
      running = inside.outer;
      count_pending(-1);
      throw;
    }
    lock.lock();
    count_pending(-1);
  }
  running = inside.outer;
  put_back(chain);
  return ran;
}

[[gnu::hot]] bool CompletionQueue::poll() {
  const bool signalled = take_signal();
  bool ran = false;
  if (pending() > 0)
    for (Chain* chain = sweep(should_sweep() || signalled); chain; chain = sweep(false))
      ran |= run(*chain);
  if (signalled) BackgroundPoller::get().service.wake();
  return ran;
}

void CompletionQueue::synchronize(Wait& wait) {
  for (const Running* inside = thread_state.running; inside; inside = inside->outer)
    if (inside->queue == this)
      fail(RILL_ERROR_INVALID_STATE,
           "a continuation cannot wait for its own queue, which waits for it");
  std::vector<StreamPtr> streams;
  {
    const base::Lock lock(mutex_);
    for (const auto& [key, chain] : chains_)
      if (chain.stream) streams.push_back(chain.stream);
  }
  if (!streams.empty()) wait.take_policy_from(streams.front()->context);
  // Each continuation that runs starts the wait afresh, so a busy queue is never slept on.
  const auto progress = [this] { return poll() || pending() == 0; };
  while (wait.until(nullptr, progress) && pending() > 0 && wait.may_go_on()) serve_hooks(nullptr);
  if (pending() > 0) {
    base::Lock lock(mutex_);
    const StreamPtr stream = chains_.empty() ? StreamPtr() : chains_.begin()->second.stream;
    lock.unlock();
    if (stream) stream->time_out(wait);
    fail(RILL_ERROR_TIMEOUT, "a continuation is still running after {:g} s", wait.seconds());
  }
  for (const StreamPtr& stream : streams) {
    try {
      conclude_wait(*stream, stream->timeline.completed(), wait);
    } catch (const Failure& failure) {
      if (!is_fatal(failure.status)) throw;  // that is for the continuations to hear
    }
  }
}

// ---- The descriptor

int CompletionQueue::descriptor() {
  if (background_ == Background::polls)
    fail(RILL_ERROR_INVALID_STATE,
         "rill's own thread runs this queue's continuations; make one without `background`");
  BackgroundPoller& poller = BackgroundPoller::get();
  poller.service.start();
  base::Lock lock(mutex_);
  if (descriptor_ < 0 && (descriptor_ = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) < 0)
    fail(RILL_ERROR_DRIVER, "the system refuses a file descriptor: {}", std::strerror(errno));
  const int descriptor = descriptor_;
  const bool first = background_.exchange(Background::signals) == Background::nothing;
  lock.unlock();
  if (first) poller.add(*this);
  return descriptor;
}

bool CompletionQueue::serve_in_background() {
  if (background_ == Background::polls) return poll();
  signal_if_due();
  return false;
}

// What it learns is retired by the poll that follows, so no code of the program's runs here.
void CompletionQueue::signal_if_due() {
  if (signalled_ || pending() == 0 || !sweeping_.try_lock()) return;
  bool due = false;
  {
    const base::Lock only_one(sweeping_, std::adopt_lock);
    admit_arrivals();
    Asker asker;
    for (Chain* chain = watched_.front(); chain && !due; chain = Chains::next(*chain)) {
      bool moved = false;
      due = asker.ask(*chain, moved);
    }
  }
  const base::Lock lock(mutex_);
  if (!due || descriptor_ < 0) return;
  signalled_ = true;
  eventfd_write(descriptor_, 1);
}

bool CompletionQueue::take_signal() {
  if (!signalled_.load(std::memory_order_acquire)) [[likely]]
    return false;
  const base::Lock lock(mutex_);
  eventfd_t count = 0;
  eventfd_read(descriptor_, &count);
  signalled_ = false;
  return true;
}

}  // namespace rill::core
