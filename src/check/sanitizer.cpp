#include "src/check/sanitizer.hpp"

#include <dlfcn.h>

#include <condition_variable>

#include "base/thread.hpp"

#if defined(__SANITIZE_THREAD__)
#define RILL_IS_INSTRUMENTED true
#elif defined(__has_feature)
#define RILL_IS_INSTRUMENTED __has_feature(thread_sanitizer)
#else
#define RILL_IS_INSTRUMENTED false
#endif

namespace rill::core::checker {
namespace {

using base::tsan::Hidden;
using base::tsan::Shown;
using sanitizer::acquire;
using sanitizer::release;

#define RILL_SANITIZER_CALLS(X)                       \
  X(AnnotateIgnoreReadsBegin, void(const char*, int)) \
  X(AnnotateIgnoreReadsEnd, void(const char*, int))   \
  X(AnnotateIgnoreSyncBegin, void(const char*, int))  \
  X(AnnotateIgnoreSyncEnd, void(const char*, int))    \
  X(tsan_acquire, void(const void*))                  \
  X(tsan_release, void(const void*))                  \
  X(tsan_read_range, void(const void*, size_t))       \
  X(tsan_write_range, void(const void*, size_t))      \
  X(tsan_func_entry, void(void*))                     \
  X(tsan_func_exit, void())                           \
  X(tsan_get_current_fiber, void*())                  \
  X(tsan_create_fiber, void*(unsigned))               \
  X(tsan_destroy_fiber, void(void*))                  \
  X(tsan_switch_to_fiber, void(void*, unsigned))

struct Calls {
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define RILL_DECLARE(name, Type) std::add_pointer_t<Type> name = nullptr;
  RILL_SANITIZER_CALLS(RILL_DECLARE)
#undef RILL_DECLARE
} calls;

bool find_calls() {
  bool has_all = true;
// NOLINTBEGIN(bugprone-macro-parentheses)
#define RILL_FIND(name, Type)                                          \
  has_all &= (calls.name = reinterpret_cast<std::add_pointer_t<Type>>( \
                  dlsym(RTLD_DEFAULT, #name[0] == 't' ? "__" #name : #name))) != nullptr;
  // NOLINTEND(bugprone-macro-parentheses)
  RILL_SANITIZER_CALLS(RILL_FIND)
#undef RILL_FIND
  dlerror();
  return has_all;
}

bool is_instrumented() {
  static const bool found = (RILL_IS_INSTRUMENTED) && find_calls();
  return found;
}

/// Ignoring reads ignores writes too.
void set_ignored(bool is_ignored) {
  (is_ignored ? calls.AnnotateIgnoreReadsBegin : calls.AnnotateIgnoreReadsEnd)("", 0);
  (is_ignored ? calls.AnnotateIgnoreSyncBegin : calls.AnnotateIgnoreSyncEnd)("", 0);
}

/// The sanitizer has no atomic access to a range. As a read, one still races with a write.
void access(const Access& access) {
  if (access.mode == RILL_ACCESS_UNKNOWN) return;
  const Shown shown;
  const Region& region = access.region;
  const auto call =
      access.mode == RILL_ACCESS_WRITE ? calls.tsan_write_range : calls.tsan_read_range;
  for (auto row = region.row_from(region.begin); row; row = region.row_from(row->end))
    call(reinterpret_cast<void*>(row->begin), row->end - row->begin);
}

}  // namespace

/// A thread that runs the steps of one lane. The sanitizer takes all that one thread does to be in
/// order, and a fiber would share its stack with other lanes.
class Runner {
 public:
  /// The new thread comes after the calling one, and so after nothing that its steps do not.
  explicit Runner(const std::string& stream) {
    base::start_thread("rill-stream", [shared = shared_, name = stream.substr(0, 15)] {
      pthread_setname_np(pthread_self(), name.c_str());
      std::unique_lock lock(shared->mutex);
      for (;;) {
        shared->changed.wait(lock, [&] { return shared->job || shared->has_ended; });
        if (!shared->job) return;
        const std::function<void()>& job = *shared->job;
        lock.unlock();
        job();
        lock.lock();
        shared->job = nullptr;
        shared->changed.notify_all();
      }
    });
  }
  ~Runner() {
    const std::lock_guard lock(shared_->mutex);
    shared_->has_ended = true;
    shared_->changed.notify_all();
  }
  Runner(const Runner&) = delete;
  Runner& operator=(const Runner&) = delete;

  /// Returns when the job has.
  void run(const std::function<void()>& job) {
    std::unique_lock lock(shared_->mutex);
    shared_->changed.wait(lock, [this] { return !shared_->job; });
    shared_->job = &job;
    shared_->changed.notify_all();
    shared_->changed.wait(lock, [&] { return shared_->job != &job; });
  }

  /// For the parts of a for_each. Only the runner's own thread uses them.
  std::array<std::unique_ptr<Runner>, base::tsan::kParts> helpers;

 private:
  struct Shared {
    std::mutex mutex;
    std::condition_variable changed;
    const std::function<void()>* job = nullptr;
    bool has_ended = false;
  };

  const std::shared_ptr<Shared> shared_ = std::make_shared<Shared>();
};

/// The checker's lock guards what changes in it.
class Step final : public base::tsan::Operation {
 public:
  /// What a captured step has in common with its instances.
  struct Description {
    std::string stream;
    Accesses accesses;
    CallSite site{};
    bool runs_program = false;
    std::atomic<size_t> pieces_of_work{0};
  };

  explicit Step(std::shared_ptr<Description> description) : description(std::move(description)) {
    release(&submission_);
  }

  void place(Lane& lane, const Clock& before) {
    if (!lane.runner) lane.runner = std::make_shared<Runner>(description->stream);
    runner_ = lane.runner;
    for (const Epoch& epoch : before.epochs())
      if (epoch.step) earlier_.push_back(epoch.step);
  }

  /// A step that has not run, as after a failed call, stands for those before it.
  void acquire_end() const {
    acquire(&end_);
    for (const auto& step : earlier_) step->acquire_end();
  }

  void count_work() override {
    ++description->pieces_of_work;
    ++holders;
  }

  /// The last one lets the runner go, so that its thread can end with its stream.
  void let_go() {
    if (--holders == 0) runner_.reset();
  }

  bool run(Operation* launch, const std::function<bool()>& work) override {
    Step* step = launch ? static_cast<Step*>(launch)->next_instance(*description) : this;
    return step && step->runner_ ? step->run_on_lane(work) : work();
  }

  void run_parts(const std::function<void(size_t)>& part) override {
    const Hidden hidden;
    release(&submission_);
    for (size_t index = 0; index < runner_->helpers.size(); ++index) {
      std::unique_ptr<Runner>& helper = runner_->helpers[index];
      if (!helper) helper = std::make_unique<Runner>(description->stream);
      helper->run([&] {
        acquire(&submission_);
        at_call_site([&] {
          const Shown shown;
          part(index);
        });
        release(&end_);
      });
    }
    acquire(&end_);
  }

  const std::shared_ptr<Description> description;
  std::atomic<size_t> holders{1};  // the call that submits it, and its pieces of work
  /// Of a launch. A graph that is nested twice has two instances of each step.
  std::unordered_map<const Description*, std::deque<std::shared_ptr<Step>>> instances;
  std::vector<std::shared_ptr<Step>> used_instances;

 private:
  Step* next_instance(const Description& captured) {
    const Locked state;
    auto& waiting = instances[&captured];
    if (waiting.empty()) return nullptr;
    Step* step = waiting.front().get();
    if (++step->pieces_begun_ < captured.pieces_of_work) return step;
    used_instances.push_back(std::move(waiting.front()));
    waiting.pop_front();
    return step;
  }

  /// A report then shows where the program submitted the step.
  template <class Function>
  void at_call_site(Function function) const {
    const CallSite& site = description->site;
    const auto end = std::ranges::find(site, nullptr);
    for (auto frame = end; frame != site.begin();) calls.tsan_func_entry(*--frame);
    function();
    for (auto frame = site.begin(); frame != end; ++frame) calls.tsan_func_exit();
  }

  bool run_on_lane(const std::function<bool()>& work) {
    bool result = false;
    runner_->run([&] {
      if (const Locked state; true)
        for (const auto& step : std::exchange(earlier_, {})) step->acquire_end();
      acquire(&submission_);
      base::tsan::running = this;
      at_call_site([&] {
        if (!std::exchange(has_accessed_, true))
          std::ranges::for_each(description->accesses, access);
        std::optional<Shown> shown;
        if (description->runs_program) shown.emplace();
        result = work();
      });
      release(&end_);
    });
    let_go();
    return result;
  }

  std::shared_ptr<Runner> runner_;
  std::vector<std::shared_ptr<Step>> earlier_;
  size_t pieces_begun_ = 0;
  bool has_accessed_ = false;
  // The sanitizer keeps a clock for the address of each.
  uint64_t submission_ = 0, end_ = 0;
};

// An instrumented librill has its own locks checked instead.
bool has_thread_sanitizer() {
  static const bool is_there = !(RILL_IS_INSTRUMENTED) && find_calls();
  return is_there;
}

void look_for_thread_sanitizer() {
  if (!has_thread_sanitizer() || base::tsan::is_active()) return;
  base::tsan::set_ignored = set_ignored;
  enabled = base::tsan::active = true;
}

namespace sanitizer {

std::shared_ptr<Step> make_step(const Target& target, std::span<const rill_region> regions,
                                bool runs_program) {
  if (!base::tsan::is_active() || target.is_in_foreign_capture() ||
      !target.context.can(RILL_CAPABILITY_HOST_KERNELS))
    return nullptr;
  auto step = std::make_shared<Step>(std::shared_ptr<Step::Description>(
      new Step::Description{target.name, accesses_of(regions), this_call_site(), runs_program}));
  const Locked state;
  Turn turn(state, target);
  if (!turn.capture) step->place(*turn.epoch.lane, turn.clock);
  turn.epoch.step = step;
  if (turn.capture) turn.capture->plan.nodes.push_back({turn.clock, turn.epoch});
  turn.clock.add(turn.epoch);
  if (!turn.capture) note_transfer(state, step);
  return step;
}

void note_transfer(const Locked& state, const std::shared_ptr<Step>& step) {
  constexpr size_t kMostTransfers = 64;
  if (!step || step->description->accesses.empty()) return;
  state->transfer_steps.emplace_back(step->description->accesses.front().region, step);
  if (state->transfer_steps.size() > kMostTransfers) state->transfer_steps.pop_front();
}

std::shared_ptr<Step> make_launch() {
  return std::make_shared<Step>(std::make_shared<Step::Description>());
}

std::shared_ptr<Step> instance_of(Step& captured, Lane& lane, const Clock& before, Step* launch) {
  auto step = std::make_shared<Step>(captured.description);
  if (!launch) return step;
  step->place(lane, before);
  step->holders = step->description->pieces_of_work.load();
  launch->instances[step->description.get()].push_back(step);
  return step;
}

UnsanitizedReads::UnsanitizedReads() {
  if (is_instrumented()) calls.AnnotateIgnoreReadsBegin("", 0);
}

UnsanitizedReads::~UnsanitizedReads() {
  if (is_instrumented()) calls.AnnotateIgnoreReadsEnd("", 0);
}

Submitted::Submitted(const std::shared_ptr<Step>& step)
    : step_(step), outer_(std::exchange(base::tsan::submitted, &step_)) {}

Submitted::~Submitted() {
  base::tsan::submitted = outer_;
  if (step_) static_cast<Step&>(*step_).let_go();
}

void acquire(const Clock& work) {
  for (const Epoch& epoch : work.epochs())
    if (epoch.step) epoch.step->acquire_end();
}

void release(const void* address) {
  const Shown shown;
  if (base::tsan::is_active()) calls.tsan_release(address);
}

void acquire(const void* address) {
  const Shown shown;
  if (base::tsan::is_active()) calls.tsan_acquire(address);
}

// With no access seen, it does not matter that the fiber shares this thread's stack.
void run_apart(const std::function<void()>& acquire, const std::function<void()>& function) {
  constexpr unsigned kNoSync = 1;
  const Hidden hidden;
  void* const thread = calls.tsan_get_current_fiber();
  void* const fiber = calls.tsan_create_fiber(0);
  calls.tsan_switch_to_fiber(fiber, kNoSync);
  base::tsan::is_ignored = false;  // the sanitizer keeps that for each fiber
  calls.AnnotateIgnoreReadsBegin("", 0);
  if (const Hidden inner; true) acquire();
  function();
  calls.AnnotateIgnoreReadsEnd("", 0);
  base::tsan::is_ignored = true;
  calls.tsan_switch_to_fiber(thread, kNoSync);
  calls.tsan_destroy_fiber(fiber);
}

}  // namespace sanitizer

void access_now(std::span<const rill_region> regions, bool awaits_transfers) {
  for (const Access& each : accesses_of(regions)) {
    const Locked state;
    for (const auto& [written, step] : state->transfer_steps)
      if (awaits_transfers && overlap(written, each.region)) step->acquire_end();
    access(each);
  }
}

}  // namespace rill::core::checker
