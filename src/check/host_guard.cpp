#include "src/check/host_guard.hpp"

#include <execinfo.h>
#include <sys/mman.h>
#include <unistd.h>

#include <csignal>

namespace rill::core::checker {
namespace {

/// The signal handler uses only the first four.
struct Guard {
  std::atomic<uintptr_t> begin{0}, end{0};  // whole pages
  std::atomic<uintptr_t> touched{0};        // the address of a fault, once `site` has been set
  CallSite site{};

  Epoch epoch;
  Actor actor;
  AllocationPtr allocation;  // null for a guard that is not in use
};

struct Guards {
  std::array<Guard, 64> all;
  struct sigaction previous {};
  bool is_handling = false;
  size_t lifted_by = 0;  // how many Unguarded there are
};

Guards& guards() { return base::immortal<Guards>(); }
std::atomic<bool> has_guards{false};

void protect(const Guard& guard, bool is_protected) {
  mprotect(reinterpret_cast<void*>(guard.begin.load()), guard.end - guard.begin,
           is_protected ? PROT_NONE : PROT_READ | PROT_WRITE);
}

/// Guards may share pages, so this goes over all of them.
void protect_all(const Locked&) {
  for (const Guard& guard : guards().all)
    if (guard.allocation && guard.touched == 0) protect(guard, guards().lifted_by == 0);
}

void on_fault(int signal, siginfo_t* info, void* context) {
  const auto address = reinterpret_cast<uintptr_t>(info->si_addr);
  bool is_guarded = false;
  for (Guard& guard : guards().all) {
    if (address < guard.begin || address >= guard.end) continue;
    protect(guard, false);
    is_guarded = true;
    if (guard.touched != 0) continue;
    // The first two frames are this function and the signal's. The third is no return address.
    backtrace(guard.site.data(), guard.site.size());
    guard.site[2] = static_cast<char*>(guard.site[2]) + 1;
    guard.touched = address;
  }
  // Another thread may just have lifted the guard, so an access gets a second try.
  static std::atomic<uintptr_t> retried{0};
  if (is_guarded || (info->si_code == SEGV_ACCERR && retried.exchange(address) != address)) return;
  const struct sigaction& previous = guards().previous;
  if (previous.sa_flags & SA_SIGINFO) return previous.sa_sigaction(signal, info, context);
  sigaction(signal, &previous, nullptr);
  raise(signal);
}

/// A host that spins on a flag which a kernel sets does no wrong, and has learned of that kernel.
void note_touch(const Guard& guard) {
  const uintptr_t address = guard.touched;
  const Operation& writer = *guard.actor.operation;
  const Actor host{
      std::make_shared<Operation>(Operation{Operation::kHost, "host code", "", guard.site, ""})};
  add_finding({guard.actor,
               host,
               "writes",
               "touches",
               {address, address + 1},
               guard.allocation,
               writer.kind != Operation::kKernel});
  uint64_t& finished = guard.epoch.lane->finished;
  if (writer.kind == Operation::kKernel) finished = std::max(finished, guard.epoch.tick);
}

}  // namespace

void guard_from_host(const Locked& state, const Access& access, const Actor& actor,
                     const Epoch& epoch) {
  const Allocation* allocation = access.allocation.get();
  if (!allocation || !allocation->has_own_pages || access.mode != RILL_ACCESS_WRITE ||
      access.certainty != Certainty::kExact || access.region.has_gaps())
    return;
  // A kernel's change to a number may leave some of its bytes as they were.
  const uintptr_t slack = access.changes ? sizeof(double) - 1 : 0, page = sysconf(_SC_PAGESIZE);
  const uintptr_t first = access.region.begin, last = access.region.end();
  const bool is_from_start = first <= allocation->begin + slack,
             is_to_end = last + slack >= allocation->begin + allocation->bytes;
  const uintptr_t begin = (is_from_start ? first : first + page - 1) / page * page,
                  end = (is_to_end ? last + page - 1 : last) / page * page;
  // Between a kernel's first change and its last there may be bytes that are the host's.
  if (begin >= end || (access.changes && !access.changes->has_each_group())) return;

  lift_finished_guards(state);
  auto& all = guards().all;
  auto guard = std::ranges::find_if(
      all, [&](const Guard& old) { return old.begin == begin && old.end == end; });
  if (guard == all.end()) guard = std::ranges::find(all, nullptr, &Guard::allocation);
  if (guard == all.end()) return;
  if (!std::exchange(guards().is_handling, true)) {
    struct sigaction action {};
    action.sa_sigaction = on_fault;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK;
    sigaction(SIGSEGV, &action, &guards().previous);
  }
  guard->epoch = epoch;
  guard->actor = actor;
  guard->allocation = access.allocation;
  guard->begin = begin;
  guard->end = end;
  has_guards = true;
  protect_all(state);
}

void lift_finished_guards(const Locked& state) {
  if (!has_guards) return;
  bool has_lifted = false;
  for (Guard& guard : guards().all) {
    if (!guard.allocation ||
        !(guard.touched != 0 || guard.epoch.is_finished() || guard.allocation->is_replaced))
      continue;
    if (guard.touched != 0) note_touch(guard);
    protect(guard, false);
    guard.end = guard.begin = guard.touched = 0;
    guard.allocation = nullptr;
    has_lifted = true;
  }
  if (has_lifted) protect_all(state);
  has_guards = std::ranges::any_of(guards().all, [](const Guard& guard) { return guard.end != 0; });
}

void report_host_accesses() noexcept {
  if (has_guards) update([] { lift_finished_guards(Locked()); });
}

Unguarded::Unguarded() noexcept {
  report_host_accesses();
  const Locked state;
  if (++guards().lifted_by == 1 && has_guards) protect_all(state);
}

Unguarded::~Unguarded() {
  const Locked state;
  if (--guards().lifted_by == 0 && has_guards) protect_all(state);
}

}  // namespace rill::core::checker
