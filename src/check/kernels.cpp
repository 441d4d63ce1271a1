// A kernel's accesses: the memory that it is given, and the bytes of that which it changes.
#include <cstring>

#include "src/check/sanitizer.hpp"
#include "src/check/watch.hpp"
#include "src/work/place.hpp"

namespace rill::core::checker {
namespace {

Access given(const Region& region, size_t argument, AllocationPtr allocation) {
  return {.region = region,
          .mode = RILL_ACCESS_READ,
          .argument = argument,
          .allocation = std::move(allocation),
          .certainty = Certainty::kPresumed,
          .is_watched = true};
}

/// The memory to compare for some accesses, each part once.
class WatchList {
 public:
  WatchList(Context& context, bool is_for_graph) : context_(context), is_for_graph_(is_for_graph) {}

  /// A kernel can reach all of an allocation from any address in it. Of other memory the checker
  /// knows only a span.
  void add(const Access& access) {
    if (!access.is_watched || index_.contains(key_of(access))) return;
    const Allocation* allocation = access.allocation.get();
    if (allocation && is_gone(*allocation)) return;
    const rill_memory_kind kind =
        allocation ? allocation->kind
                   : describe_pointer(context_, reinterpret_cast<void*>(access.region.begin)).kind;
    index_[key_of(access)] = memory.size();
    memory.push_back({bytes_of(access), kind == RILL_MEMORY_PINNED ||
                                            kind == RILL_MEMORY_ORDINARY ||
                                            context_.can(RILL_CAPABILITY_HOST_KERNELS)});
  }

  /// Makes the access a write of the bytes that have changed, if any have.
  void resolve(Access& access, Sight sight, Certainty certainty) const {
    const auto found = access.is_watched ? index_.find(key_of(access)) : index_.end();
    if (found == index_.end()) return;
    if (sight == Sight::kNone) access.mode = RILL_ACCESS_WRITE;
    if (sight == Sight::kNone || !(access.changes = memory[found->second].changes)) return;
    const auto [begin, end] = access.changes->bounds();
    access.region = {reinterpret_cast<void*>(begin), end - begin};
    access.mode = RILL_ACCESS_WRITE;
    if (sight == Sight::kExact) access.certainty = certainty;
  }

  std::vector<Watched> memory;

 private:
  using Key = std::pair<uintptr_t, uintptr_t>;

  bool is_gone(const Allocation& allocation) const {
    const Locked state;
    if (allocation.context.dead()) return true;
    return allocation.drop ? !is_for_graph_ || !is_kept_for_graphs(allocation)
                           : allocation.is_replaced;
  }
  static Interval bytes_of(const Access& access) {
    const Allocation* whole = access.allocation.get();
    return whole ? Interval{whole->begin, whole->begin + whole->bytes}
                 : Interval{access.region.begin, access.region.end()};
  }
  static Key key_of(const Access& access) { return {bytes_of(access).begin, bytes_of(access).end}; }

  Context& context_;
  const bool is_for_graph_;
  std::map<Key, size_t> index_;
};

/// A declaration takes the place of what the kernel is given, which is then only used.
Accesses given_to(const Target& target, const Launch& launch, bool& is_declared) {
  const Locked state;
  Accesses accesses;
  for (size_t i = 0; i < launch.arguments.size(); ++i) {
    const rill_span span = i < launch.memory.size() ? launch.memory[i] : rill_span{};
    if (span.bytes == 0) {
      add_given(state, accesses, i, launch.arguments[i], launch.argument_bytes[i]);
      continue;
    }
    accesses.push_back(given({span.data, span.bytes}, i,
                             allocation_at(state, reinterpret_cast<uintptr_t>(span.data))));
    accesses.back().is_pageable_argument = span.kind == RILL_MEMORY_ORDINARY;
  }
  const auto next = state->next_launches.extract(std::this_thread::get_id());
  if (!(is_declared = next && next.mapped().declared_on == target.key)) return accesses;
  for (Access& access : accesses) {
    access.mode = RILL_ACCESS_UNKNOWN;
    access.is_watched = false;
  }
  accesses.insert(accesses.end(), next.mapped().declared.begin(), next.mapped().declared.end());
  return accesses;
}

}  // namespace

void add_given(const Locked& state, Accesses& accesses, size_t argument, const void* value,
               size_t bytes) {
  const auto first = static_cast<ptrdiff_t>(accesses.size());
  for (size_t at = 0; value && at + sizeof(uintptr_t) <= bytes; at += sizeof(uintptr_t)) {
    uintptr_t address = 0;
    std::memcpy(&address, static_cast<const char*>(value) + at, sizeof address);
    AllocationPtr whole = allocation_at(state, address);
    if (whole && std::ranges::count(accesses.begin() + first, accesses.end(), whole,
                                    &Access::allocation) == 0)
      accesses.push_back(
          given({reinterpret_cast<void*>(whole->begin), whole->bytes}, argument, whole));
  }
}

void run_kernel(const Target& target, const Launch& launch, const std::function<void()>& submit) {
  Accesses accesses;
  WatchList list(target.context, false);
  bool is_declared = false;
  update([&] {
    accesses = given_to(target, launch, is_declared);
    if (!target.capture)
      for (const Access& access : accesses) list.add(access);
  });
  Sight sight = Sight::kNone;
  if (target.capture) {
    submit();
  } else if (list.memory.empty() && target.stream) {
    const Unwatched unwatched;
    submit();
  } else {
    sight = watch(target, launch.name, list.memory, submit);
  }
  observe([&] {
    const bool has_memory = is_declared || !accesses.empty();
    if (const Locked state; OpenCapture* capture = capture_of(state, target))
      ++(has_memory ? capture->plan.kernels : capture->plan.unseen_operations);
    else if (!target.capture)
      ++(is_declared || (has_memory && sight != Sight::kNone) ? totals.kernels
                                                              : totals.unseen_operations);
    for (Access& access : accesses) list.resolve(access, sight, Certainty::kExact);
    checker::submit(target, launch.name, std::move(accesses), Operation::kKernel);
  });
}

void launch(Stream& stream, const Launch& launch, const std::function<void()>& submit) {
  const Target target(stream);
  const sanitizer::Submitted submitted(sanitizer::make_step(target, {}, true));
  finds_races() ? run_kernel(target, launch, submit) : submit();
}

// The memory is compared before and after the whole graph.
Plan run_kernels(const Target& target, const Plan& plan, const std::function<void()>& submit) {
  Plan seen;
  WatchList list(target.context, true);
  std::map<const Allocation*, std::set<const Plan::Node*>> writers;  // or nodes that may be
  bool has_events = false;
  update([&] {
    seen = plan;
    for (const Plan::Node& node : seen.nodes) {
      has_events |= node.recorded || node.awaited;
      for (const Access& access : node.accesses) {
        list.add(access);
        if (access.is_watched || access.mode > RILL_ACCESS_READ)
          writers[access.allocation.get()].insert(&node);
      }
    }
  });
  Sight sight = Sight::kExact;
  if (list.memory.empty()) {
    const Unwatched unwatched;
    submit();
  } else {
    sight = watch(target, "", list.memory, submit);
  }
  (sight == Sight::kNone ? totals.unseen_operations : totals.kernels) += plan.kernels;
  totals.unseen_operations += plan.unseen_operations;
  for (Plan::Node& node : seen.nodes)
    for (Access& access : node.accesses) {
      // Other work may be ordered with only a part of the graph, by an event in its middle.
      const Certainty shared = has_events ? Certainty::kPresumed : Certainty::kWithinGraph;
      const auto others = writers.find(access.allocation.get());
      list.resolve(
          access, sight,
          others != writers.end() && others->second.size() > 1 ? shared : Certainty::kExact);
    }
  return seen;
}

OtherWork::OtherWork(Stream& stream, std::span<const rill_region> regions,
                     bool runs_program) noexcept {
  if (base::tsan::is_active())
    update([&] {
      submitted_ = std::make_shared<sanitizer::Submitted>(
          sanitizer::make_step(Target(stream), regions, runs_program));
    });
}

}  // namespace rill::core::checker
