// Copies, fills and declarations, as accesses.
#include <cstring>

#include "src/check/host_guard.hpp"
#include "src/check/state.hpp"
#include "src/memory/naming.hpp"
#include "src/support/process.hpp"
#include "src/timeline/retirement.hpp"

namespace rill::core::checker {
namespace {

void report_stale(const Access& access, const Actor& actor) {
  add_finding({{access.allocation->drop},
               actor,
               "drops",
               verb_of(access.mode, access.certainty),
               {access.region.begin, access.region.begin + access.region.row_bytes},
               access.allocation,
               access.certainty != Certainty::kPresumed});
}

void check_allocation(const Access& access, const Actor& actor, const Clock& clock) {
  std::vector<Epoch>& gates = access.allocation->gates;
  if (std::ranges::any_of(gates, &Epoch::is_finished)) gates.clear();
  if (gates.empty() || std::ranges::any_of(gates, [&](auto& gate) { return clock.covers(gate); }))
    return;
  add_finding({{access.allocation->creation},
               actor,
               "allocates",
               verb_of(access.mode, access.certainty),
               {access.region.begin, access.region.begin + access.region.row_bytes},
               access.allocation,
               access.certainty != Certainty::kPresumed});
}

void run_on_host(const char* name, Accesses accesses) {
  if (!finds_races()) return;
  const Actor actor{
      std::make_shared<Operation>(Operation{Operation::kHost, name, "", this_call_site(), ""})};
  const Locked state;
  for (Access& access : accesses) {
    access.allocation = allocation_at(state, access.region.begin);
    run_access(state, access, actor, {}, {});
  }
}

}  // namespace

bool is_kept_for_graphs(const Allocation& allocation) {
  bool kept = allocation.is_captures_own;
  if (!kept && !allocation.is_replaced)
    allocation.context.pool->slabs.visit(
        reinterpret_cast<const void*>(allocation.begin),
        [&](const Block& block) { kept = block.load() == Block::State::in_graph; });
  return kept;
}

Accesses accesses_of(std::span<const rill_region> regions) {
  Accesses accesses;
  for (const rill_region& given : regions)
    if (given.row_bytes != 0 && given.rows != 0 && given.layers != 0)
      accesses.push_back(
          {{given.data, given.row_bytes, given.rows, given.pitch, given.layers, given.layer_pitch},
           given.access,
           Access::kDeclared});
  return accesses;
}

const char* verb_of(rill_access mode, Certainty certainty) {
  const bool is_presumed = certainty == Certainty::kPresumed;
  switch (mode) {
    case RILL_ACCESS_READ: return is_presumed ? "may read" : "reads";
    case RILL_ACCESS_WRITE: return is_presumed ? "may write" : "writes";
    case RILL_ACCESS_ATOMIC: return "atomically updates";
    default: return "uses";
  }
}

void submit(const Target& target, std::string name, Accesses accesses, Operation::Kind kind) {
  if (!finds_races()) return;
  const Actor actor{accesses.empty() ? nullptr : target.operation(std::move(name), kind)};
  const Locked state;
  for (Access& access : accesses) {
    Allocation* allocation = (access.allocation = allocation_at(state, access.region.begin)).get();
    if (!allocation) continue;
    if (allocation->drop && target.capture) report_stale(access, actor);
    allocation->is_in_graph |= target.capture != nullptr;
    if (target.stream && (kind == Operation::kTransfer ? allocation->noun == kBuffer
                                                       : access.argument < Access::kDeclared))
      add_user(state, target, *allocation);
  }
  totals.unseen_operations += target.is_in_foreign_capture();
  if (target.is_in_foreign_capture()) return;
  const Turn turn(state, target);
  if (turn.capture) {
    std::vector<Plan::Node>& nodes = turn.capture->plan.nodes;
    if (kind == Operation::kKernel)
      turn.capture->latest_launch = accesses.empty() ? SIZE_MAX : nodes.size();
    if (!accesses.empty())
      nodes.push_back({turn.clock, turn.epoch, actor.operation, std::move(accesses)});
    return;
  }
  totals.transfers += kind == Operation::kTransfer;
  for (const Access& access : accesses) {
    run_access(state, access, actor, turn.clock, turn.epoch);
    guard_from_host(state, access, actor, turn.epoch);
  }
}

AllocationPtr allocation_at(const Locked& state, uintptr_t address) {
  auto found = state->allocations.upper_bound(address);
  if (found == state->allocations.begin()) return nullptr;
  AllocationPtr allocation = (--found)->second;
  if (address - allocation->begin >= allocation->bytes) return nullptr;
  // Its slab may have gone back to the driver, and be someone else's memory by now.
  if (allocation->drop &&
      !allocation->context.pool->slabs.overlaps(reinterpret_cast<const void*>(address), 1))
    return nullptr;
  return allocation;
}

void add_user(const Locked& state, const Target& target, Allocation& allocation) {
  auto& users = allocation.users;
  if (users.empty() || target.capture) return;
  const QueuePtr queue = queue_of(state, target);
  if (!users.insert(queue).second) return;
  if (!allocation.gates.empty()) allocation.gates.push_back(queue->cursor.advance());
  if (users.size() % 256 == 0)
    std::erase_if(users, [](const QueuePtr& user) {
      return user->is_closed && user->cursor.clock.is_finished();
    });
}

void run_access(const Locked& state, const Access& access, const Actor& actor, const Clock& clock,
                const Epoch& epoch) {
  Allocation* allocation = access.allocation.get();
  if (allocation && allocation->drop && !(actor.launch && is_kept_for_graphs(*allocation)))
    return report_stale(access, actor);
  if (access.mode == RILL_ACCESS_UNKNOWN) return;
  // A graph's launch waits for the last owners itself.
  if (allocation && !actor.launch) check_allocation(access, actor, clock);
  // A release runs after the work that it waited for, and may free memory that is not rill's.
  const bool follows_releases = !allocation || ReleaseScope::current();
  (allocation ? allocation->history : state->other_memory)
      .add(
          {access.region, access.mode, epoch, actor, access.certainty, access.changes,
           access.is_pageable_argument || actor.operation->kind == Operation::kTransfer},
          [&](const Epoch& earlier) {
            return clock.covers(earlier) || (follows_releases && earlier.is_released());
          },
          [&](const History::Entry& earlier, Interval bytes) {
            if (access.awaits_transfers && earlier.is_awaited_by_snapshots) {
              uint64_t& finished = earlier.epoch.lane->finished;
              finished = std::max(finished, earlier.epoch.tick);
              return;
            }
            const Certainty least = std::max(earlier.certainty, access.certainty);
            const bool is_in_one_launch = actor.launch && actor.launch == earlier.actor.launch;
            add_finding(
                {earlier.actor, actor, verb_of(earlier.mode, earlier.certainty),
                 verb_of(access.mode, access.certainty), bytes, access.allocation,
                 least <= (is_in_one_launch ? Certainty::kExact : Certainty::kWithinGraph)});
          });
}

void copying(Stream& stream, const rill_copy_region& copy, bool reads_at_once, bool reads_later,
             bool awaits_transfers) {
  const Access source{.region{copy.from, copy.row_bytes, copy.rows, copy.from_pitch, copy.layers,
                              copy.from_layer_pitch},
                      .mode = RILL_ACCESS_READ,
                      .awaits_transfers = awaits_transfers};
  Accesses accesses{
      {{copy.to, copy.row_bytes, copy.rows, copy.to_pitch, copy.layers, copy.to_layer_pitch},
       RILL_ACCESS_WRITE}};
  if (reads_at_once) run_on_host("a copy that reads its source during the call", {source});
  if (reads_later) accesses.insert(accesses.begin(), source);
  submit(Target(stream), "a copy", std::move(accesses), Operation::kTransfer);
}

void filled(Stream& stream, const void* to, size_t row_bytes, size_t rows, size_t pitch) {
  if (row_bytes != 0 && rows != 0)
    submit(Target(stream), "a fill", {{{to, row_bytes, rows, pitch}, RILL_ACCESS_WRITE}},
           Operation::kTransfer);
}

void check_regions(const rill_region* regions, size_t count) {
  if (count > 0 && !regions) fail(RILL_ERROR_INVALID_ARGUMENT, "the regions are null");
  for (const rill_region& given : std::span(regions, count)) {
    if (static_cast<unsigned>(given.access) > RILL_ACCESS_ATOMIC)
      fail(RILL_ERROR_INVALID_ARGUMENT, "{} is not a kind of access",
           static_cast<int>(given.access));
    if (given.row_bytes == 0 || given.rows == 0 || given.layers == 0) continue;
    using Wide = long double;  // it has 64 bits, and does not wrap
    const Wide pitch = given.pitch != 0 ? given.pitch : given.row_bytes;
    const Wide layer = (given.rows - 1) * pitch + given.row_bytes;
    const Wide layer_pitch = given.layer_pitch != 0 ? given.layer_pitch : given.rows * pitch;
    if ((given.rows > 1 && pitch < given.row_bytes) || (given.layers > 1 && layer_pitch < layer))
      fail(RILL_ERROR_INVALID_ARGUMENT, "a region's rows or layers overlap: a pitch is too small");
    if (!given.data ||
        reinterpret_cast<uintptr_t>(given.data) + (given.layers - 1) * layer_pitch + layer >
            SIZE_MAX / 2)
      fail(RILL_ERROR_OUT_OF_RANGE, "a region is null, or goes beyond all memory");
  }
}

void declare_accesses(Stream* stream, std::span<const rill_region> regions) {
  if (stream)
    submit(Target(*stream), "a declared access", accesses_of(regions), Operation::kWork);
  else if (!in_host_function())  // which has its place in a stream, and is declared there
    run_on_host("host code", accesses_of(regions));
}

void declare_launch(Stream& stream, std::span<const rill_region> regions) {
  const StreamKey resolved(resolve(stream));
  const Locked state;
  NextLaunch& next = state->next_launches[std::this_thread::get_id()];
  next.declared = accesses_of(regions);
  next.declared_on = resolved.key;
}

}  // namespace rill::core::checker
