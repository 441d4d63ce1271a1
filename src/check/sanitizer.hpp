// Tells ThreadSanitizer the order that rill promises, and no other. See base/thread_sanitizer.hpp.
//
// Each operation is a *step*. It runs on a thread that belongs to its lane, after acquiring what
// the submitting thread and the steps in its clock have released.
#pragma once

#include "base/thread_sanitizer.hpp"
#include "src/check/state.hpp"

namespace rill::core::checker::sanitizer {

/// Adds an operation to the stream. It accesses the regions, or `runs_program` code that the
/// sanitizer sees for itself. Null without the sanitizer.
std::shared_ptr<Step> make_step(const Target& target, std::span<const rill_region> regions,
                                bool runs_program);
/// If the step is a copy or a fill, a later snapshot of what it writes comes after it. Accepts
/// null.
void note_transfer(const Locked& state, const std::shared_ptr<Step>& step);
/// Stands for a graph's launch, through which the graph's nodes find their steps.
std::shared_ptr<Step> make_launch();
/// A captured step, as part of a launch, or with none, of a graph that it is nested in.
std::shared_ptr<Step> instance_of(Step& captured, Lane& lane, const Clock& before, Step* launch);

/// While it exists, the work that this thread gives to the backend belongs to the step.
class Submitted {
 public:
  explicit Submitted(const std::shared_ptr<Step>& step);
  ~Submitted();
  Submitted(const Submitted&) = delete;
  Submitted& operator=(const Submitted&) = delete;

 private:
  const std::shared_ptr<base::tsan::Operation> step_;
  const std::shared_ptr<base::tsan::Operation>* const outer_;
};

/// The calling thread comes after that work. Hold the checker's lock.
void acquire(const Clock& work);

/// The thread that acquires an address comes after those that have released it. Without the
/// sanitizer these do nothing.
void release(const void* address);
void acquire(const void* address);

/// Calls both, so that the sanitizer sees no access, and the calling thread acquires nothing.
void run_apart(const std::function<void()>& acquire, const std::function<void()>& function);

/// Around the checker's reads of the program's memory, which a kernel that it could not wait for
/// may be using. Only an instrumented librill needs it: any other is hidden as a whole.
class UnsanitizedReads {
 public:
  UnsanitizedReads();
  ~UnsanitizedReads();
  UnsanitizedReads(const UnsanitizedReads&) = delete;
  UnsanitizedReads& operator=(const UnsanitizedReads&) = delete;
};

}  // namespace rill::core::checker::sanitizer
