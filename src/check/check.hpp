// RILL_CHECK: finds accesses that nothing orders, and use of memory after its drop.
//
// The C entry points tell the checker what the program has asked for and what it has learned, and
// it derives the order that rill promises from that alone. So neither the run's timing nor what
// rill finds out for itself has any part in it. With checking off, an entry point pays one branch.
#pragma once

#include <rill/backend.h>

#include <atomic>
#include <functional>
#include <memory>
#include <span>

#include "base/raw_calls.hpp"
#include "src/support/error.hpp"

namespace rill::core {

class Context;
class Graph;
class Stream;
struct Block;
struct Event;

namespace checker {

class Clock;
struct Allocation;
struct OpenCapture;

extern std::atomic<bool> enabled;
inline bool is_on() { return enabled.load(std::memory_order_relaxed); }
/// Reads RILL_CHECK, the first time. Throws for a bad value.
void read_settings();
/// Whether RILL_CHECK is set. Otherwise the checker is on only to keep the order for
/// ThreadSanitizer.
bool finds_races();
bool has_thread_sanitizer();
/// Call before the host backend is opened. It turns that on in a program that has the sanitizer.
void look_for_thread_sanitizer();

/// Gives the findings so far to the error handler.
void report_findings() noexcept;
/// Forgets the reports, and returns how many there were.
size_t clear_reports();

[[noreturn]] void abort_for_lack_of_memory() noexcept;
/// After the driver has failed the checker, which may have missed a wait.
void forget_work_so_far();
/// Calls `function`, which updates the checker's state, and reports what it throws. Half an update
/// would lead to false reports or none, so running out of host memory ends the process.
template <class Function>
void update(Function function) noexcept {
  or_report("check", [&] {
    try {
      function();
    } catch (const std::bad_alloc&) {
      abort_for_lack_of_memory();
    } catch (const Failure&) {
      forget_work_so_far();
      throw;
    }
  });
}

template <class Function>
[[gnu::cold, gnu::noinline]] void observe_now(Function function) noexcept {
  update(function);
  report_findings();
}
/// Calls `function`, which makes some of the calls below, if checking is on. Hold no lock.
template <class Function>
void observe(Function function) noexcept {
  if (is_on()) [[unlikely]]
    observe_now(function);
}

// ---- Order. Unless it says otherwise, each is called after rill has done what it names.

/// Work whose accesses are unknown.
void submitted(Stream& stream);
void lent(Stream& stream);
/// Before the handle goes.
void closing(Stream& stream);
void recorded(Event& event, Stream& stream, bool external = false);
void waited(Stream& stream, Event& event, bool external = false);
void waited(Stream& stream, Stream& other);
void exported(const Event& event);
void exported(Stream& stream);
/// Before the handle goes.
void destroying(const Event& event);

/// Some work, as of before a call that may find it finished. Empty with checking off.
class WorkSoFar {
 public:
  /// Of a stream, an event or a context.
  template <class Subject>
  explicit WorkSoFar(Subject& subject) noexcept {
    observe([&] { clock_ = of(subject); });
  }
  /// Of every stream.
  WorkSoFar() noexcept;

  /// The program has learned that.
  void has_finished() const noexcept {
    if (clock_) [[unlikely]]
      mark(true);
  }
  /// rill no longer touches the program's own memory for it.
  void was_abandoned() const noexcept {
    if (clock_) mark(false);
  }

 private:
  static std::shared_ptr<Clock> of(Stream& stream);
  static std::shared_ptr<Clock> of(Event& event);
  static std::shared_ptr<Clock> of(Context& context);
  void mark(bool finished) const noexcept;

  std::shared_ptr<Clock> clock_;
};

/// Calls `add` with a continuation that tells the checker and then runs the program's.
void add_continuation(const void* queue, WorkSoFar work, const rill_closure& closure,
                      const std::function<void(rill_continuation, void*)>& add);

/// The program has learned that the completion queue has run all its continuations.
void drained(const void* queue);

/// Calls `submit` with a release callback that tells the checker and then runs the program's, and
/// with a function that does the same for `function`. What a release frees may come back at the
/// same address, in an order that rill cannot see.
struct Closure {
  rill_callback function, release;
  void* user;
};
void with_release(Stream& stream, Closure closure, const std::function<void(Closure)>& submit);
/// The same goes for a module's variables, once its handle is gone.
void found_variable(const rill_module& module, const rill_span& variable);
void closing(const rill_module& module);

// ---- Accesses

/// Call before rill submits the copy, which must be valid. With `awaits_transfers`, its read during
/// the call follows the copies and fills that write its source.
void copying(Stream& stream, const rill_copy_region& volume, bool reads_at_once, bool reads_later,
             bool awaits_transfers);
void filled(Stream& stream, const void* to, size_t row_bytes, size_t rows, size_t pitch);

/// For ThreadSanitizer: the calling thread makes these accesses. See `copying` for the flag.
void access_now(std::span<const rill_region> regions, bool awaits_transfers);

/// Around a call that submits work, so that the work does not fall within another's watch.
class Unwatched {
 public:
  Unwatched() noexcept;
  ~Unwatched();
  Unwatched(const Unwatched&) = delete;
  Unwatched& operator=(const Unwatched&) = delete;
};

/// Around a call that submits a copy, a fill or a host function.
class OtherWork {
 public:
  /// The regions are those that rill's own code accesses for it, the destination first.
  OtherWork(Stream& stream, std::span<const rill_region> regions, bool runs_program) noexcept;

 private:
  const Unwatched unwatched_;
  std::shared_ptr<void> submitted_;
};

struct Launch {
  const char* name;
  std::span<void* const> arguments;
  const size_t* argument_bytes;
  std::span<const rill_span> memory{};  // of each argument, if the caller has said
};
/// Calls `submit`, which launches the kernel, and finds the kernel's accesses.
void launch(Stream& stream, const Launch& launch, const std::function<void()>& submit);
/// Makes one of the program's own calls to the driver, which is on that context.
int check_raw_call(Context& context, const base::RawCall& call);
void count_unseen_raw_call();

/// With no stream, the host's.
void declare_accesses(Stream* stream, std::span<const rill_region> regions);
void declare_launch(Stream& stream, std::span<const rill_region> regions);
/// Fails for one that is not valid.
void check_regions(const rill_region* regions, size_t count);

// ---- Memory

/// Calls `take` until it gives a block that was not dropped lately. `stream` is null for a
/// context's buffer.
Block& allocate(Context& context, Stream* stream, const std::function<Block&()>& take);
/// Lets go of the blocks that `allocate` has set aside.
void release_quarantine() noexcept;
void declared_use(Stream& stream, const void* address);
void declared_use_of_scratch(Stream& stream, Block& block);
/// Call the first before the block goes, and the second before or after.
std::shared_ptr<Allocation> find_allocation(const void* address);
void dropped(const std::shared_ptr<Allocation>& allocation);

// ---- Graphs

/// Call the first before the capture ends.
std::shared_ptr<OpenCapture> open_capture_of(Stream& stream);
void captured(const Graph& graph, const std::shared_ptr<OpenCapture>& capture);
void adopted(const Graph& graph, const Context& context);
/// `graph` now runs what `source` holds.
void copied(const Graph& graph, const Graph& source);
/// Calls `submit`, which launches the graph.
void launch(const Graph& graph, Stream& stream, const std::function<void()>& submit);
void took_handle(Stream& stream, const rill_launch_handle& handle);
/// With no `argument`, its shape.
void patched(const Graph& graph, const rill_launch_handle& handle, size_t argument = SIZE_MAX,
             const void* value = nullptr, size_t bytes = 0);
void destroying(const Graph& graph);

}  // namespace checker
}  // namespace rill::core
