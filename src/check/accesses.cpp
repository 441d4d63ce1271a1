// Copies, fills, launches and declarations, as accesses.
#include <cstring>

#include "src/check/state.hpp"
#include "src/memory/naming.hpp"
#include "src/support/process.hpp"
#include "src/timeline/retirement.hpp"

namespace rill::core::checker {
namespace {

const char* verb_of(rill_access mode) {
  return mode == RILL_ACCESS_WRITE ? "writes" : mode == RILL_ACCESS_READ ? "reads" : "uses";
}

/// Whether a graph's access to a dropped allocation is to memory that graphs keep.
bool is_kept_for_graphs(const Allocation& allocation) {
  bool kept = allocation.is_captures_own;
  if (!kept && !allocation.is_replaced)
    allocation.context.pool->slabs.visit(
        reinterpret_cast<const void*>(allocation.begin),
        [&](const Block& block) { kept = block.load() == Block::State::in_graph; });
  return kept;
}

void report_stale(const Access& access, const Actor& actor) {
  add_finding({{access.allocation->drop},
               actor,
               "drops",
               verb_of(access.mode),
               {access.region.begin, access.region.begin + access.region.row_bytes},
               access.allocation});
}

void check_allocation(const Access& access, const Actor& actor, const Clock& clock) {
  std::vector<Epoch>& gates = access.allocation->gates;
  if (std::ranges::any_of(gates, &Epoch::is_finished)) gates.clear();
  if (gates.empty() || std::ranges::any_of(gates, [&](auto& gate) { return clock.covers(gate); }))
    return;
  add_finding({{access.allocation->creation},
               actor,
               "allocates",
               verb_of(access.mode),
               {access.region.begin, access.region.begin + access.region.row_bytes},
               access.allocation});
}

/// A transfer, which is a copy or a fill, declares the use of its buffers by itself.
enum class Source { transfer, launch, declaration };

void submit(Stream& stream, std::string name, Accesses accesses, Source kind) {
  const Target target(stream);
  const Actor actor{accesses.empty() ? nullptr
                                     : target.operation(std::move(name), kind == Source::transfer
                                                                             ? Operation::kTransfer
                                                                             : Operation::kWork)};
  const Locked state;
  for (Access& access : accesses) {
    Allocation* allocation = (access.allocation = allocation_at(state, access.region.begin)).get();
    if (!allocation) continue;
    if (allocation->drop && target.capture) report_stale(access, actor);
    allocation->is_in_graph |= target.capture != nullptr;
    if (kind == Source::transfer && allocation->noun == kBuffer)
      add_user(state, target, *allocation);
  }
  if (target.is_in_foreign_capture()) return;
  const Turn turn(state, target);
  if (turn.capture) {
    std::vector<Plan::Node>& nodes = turn.capture->plan.nodes;
    if (kind == Source::launch)
      turn.capture->latest_launch = accesses.empty() ? SIZE_MAX : nodes.size();
    if (!accesses.empty())
      nodes.push_back({turn.clock, turn.epoch, actor.operation, std::move(accesses)});
    return;
  }
  for (const Access& access : accesses) run_access(state, access, actor, turn.clock, turn.epoch);
}

void run_on_host(const char* name, Accesses accesses) {
  const Actor actor{
      std::make_shared<Operation>(Operation{Operation::kHost, name, "", this_call_site(), ""})};
  const Locked state;
  for (Access& access : accesses) {
    access.allocation = allocation_at(state, access.region.begin);
    run_access(state, access, actor, {}, {});
  }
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

}  // namespace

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
  const QueuePtr queue = queue_of(state, target.stream);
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
          {access.region, access.mode == RILL_ACCESS_WRITE, epoch, actor},
          [&](const Epoch& earlier) {
            return clock.covers(earlier) || (follows_releases && earlier.is_released());
          },
          [&](const History::Entry& earlier, Interval bytes) {
            if (access.awaits_transfers && !earlier.actor.launch &&
                earlier.actor.operation->kind == Operation::kTransfer) {
              uint64_t& finished = earlier.epoch.lane->finished;
              finished = std::max(finished, earlier.epoch.tick);
              return;
            }
            add_finding({earlier.actor, actor, earlier.writes ? "writes" : "reads",
                         verb_of(access.mode), bytes, access.allocation});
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
  submit(stream, "a copy", std::move(accesses), Source::transfer);
}

void filled(Stream& stream, const void* to, size_t row_bytes, size_t rows, size_t pitch) {
  if (row_bytes != 0 && rows != 0)
    submit(stream, "a fill", {{{to, row_bytes, rows, pitch}, RILL_ACCESS_WRITE}}, Source::transfer);
}

void launched(Stream& stream, const char* kernel, std::span<const rill_argument_memory> memory) {
  NextLaunch next;
  if (auto entry = Locked()->next_launches.extract(std::this_thread::get_id()))
    next = std::move(entry.mapped());
  Accesses accesses;
  for (size_t index = 0; index < memory.size(); ++index) {
    const rill_span& span = memory[index].span;
    if (span.bytes == 0) continue;
    accesses.push_back({{span.data, span.bytes}, memory[index].access});
    accesses.back().argument = index;
  }
  if (next.declared_on == &resolve(stream)) {
    for (Access& access : accesses) access.mode = RILL_ACCESS_UNKNOWN;
    accesses.insert(accesses.end(), next.declared.begin(), next.declared.end());
  }
  std::string name = accesses.empty() ? "" : fmt::format("kernel '{}'", kernel);
  submit(stream, std::move(name), std::move(accesses), Source::launch);
}

void check_regions(const rill_region* regions, size_t count) {
  if (count > 0 && !regions) fail(RILL_ERROR_INVALID_ARGUMENT, "the regions are null");
  for (const rill_region& given : std::span(regions, count)) {
    if (static_cast<unsigned>(given.access) > RILL_ACCESS_WRITE)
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
    submit(*stream, "a declared access", accesses_of(regions), Source::declaration);
  else if (!in_host_function())  // which has its place in a stream, and is declared there
    run_on_host("host code", accesses_of(regions));
}

void declare_launch(Stream& stream, std::span<const rill_region> regions) {
  const Stream& resolved = resolve(stream);
  const Locked state;
  NextLaunch& next = state->next_launches[std::this_thread::get_id()];
  next.declared = accesses_of(regions);
  next.declared_on = &resolved;
}

}  // namespace rill::core::checker
