#include "dropin/cuda/report.hpp"

#include <execinfo.h>

#include <random>

#include "base/stack_frames.hpp"
#include "dropin/common/settings.hpp"
#include "dropin/cuda/context.hpp"
#include "dropin/cuda/process.hpp"

namespace rill::dropin::cuda {
namespace {

constexpr size_t kCausesShown = 3;
constexpr size_t kPlacesShown = 2;
/// Taking a stack costs as much as a launch, so past the first few only one in this many is taken.
constexpr uint64_t kSampleEvery = 64;
constexpr size_t kMostStacks = 256;  // of one cause
constexpr size_t kStacksNamed = 24;  // each can take several runs of addr2line

using Stack = std::array<void*, 28>;

struct Cause {
  uint64_t batches = 0;
  uint64_t commands = 0;
  std::map<Stack, uint64_t> stacks;  // with the number of batches that each stands for
};

struct Causes {
  std::mutex mutex;
  std::map<std::string_view, Cause> by_name;
  std::minstd_rand random;
};

struct Calls {
  std::atomic<uint64_t> launches, fills, copies, never_held;
};
constinit Calls calls;

std::string with_commas(uint64_t number) {
  std::string text = std::to_string(number);
  for (size_t end = text.size(); end > 3; end -= 3) text.insert(end - 3, ",");
  return text;
}

std::string decimal(double value, int places) {
  char text[32];
  std::snprintf(text, sizeof text, "%.*f", places, value);
  return text;
}

std::string percent(uint64_t part, uint64_t whole) {
  return std::to_string(100 * part / std::max<uint64_t>(whole, 1)) + "%";
}

/// The entries of a map that have the greatest weight, the greatest first.
template <class Map, class Weight>
auto heaviest(const Map& map, size_t count, Weight weight) {
  std::vector<const typename Map::value_type*> entries;
  entries.reserve(map.size());
  for (const auto& entry : map) entries.push_back(&entry);
  std::ranges::stable_sort(entries, std::greater(),
                           [&](const auto* entry) { return weight(entry->second); });
  entries.resize(std::min(count, entries.size()));
  return entries;
}

/// The program's innermost frame, and its caller if it has one.
std::pair<std::string, std::string> place_of(const Stack& stack) {
  std::string place;
  for (void* address : stack)
    for (const base::Frame& frame : base::frames_at(address)) {
      if (!place.empty()) return {place, frame.symbol.empty() ? "" : frame.text()};
      if (frame.is_programs_own()) place = frame.text();
      if (frame.symbol == "main") return {place, ""};
    }
  return {place.empty() ? "an unknown place" : place, ""};
}

std::string describe_places(const Cause& cause) {
  struct Place {
    uint64_t batches = 0;
    std::string caller;  // the most frequent one
  };
  std::map<std::string, Place> places;
  for (const auto* stack : heaviest(cause.stacks, kStacksNamed, std::identity())) {
    const auto [place, caller] = place_of(stack->first);
    places.try_emplace(place, Place{0, caller}).first->second.batches += stack->second;
  }
  uint64_t sampled = 0;
  for (const auto& stack : cause.stacks) sampled += stack.second;
  std::string text;
  for (const auto* place : heaviest(places, kPlacesShown, std::mem_fn(&Place::batches))) {
    text += "\n      " + percent(place->second.batches, sampled) + " at " + place->first;
    if (!place->second.caller.empty()) text += ", most often from " + place->second.caller;
  }
  return text;
}

std::string describe_causes() {
  Causes& causes = base::immortal<Causes>();
  std::unique_lock lock(causes.mutex);
  const auto by_name = causes.by_name;
  lock.unlock();
  std::string text = by_name.empty() ? "" : "\n  These calls ended batches most often:";
  for (const auto* entry : heaviest(by_name, kCausesShown, std::mem_fn(&Cause::batches))) {
    const auto& [name, cause] = *entry;
    text += "\n    " + std::string(name.substr(0, name.find('_'))) + ": " +
            with_commas(cause.batches) + " times, after " +
            decimal(static_cast<double>(cause.commands) / cause.batches, 1) +
            " launches on average" + describe_places(cause);
  }
  return text;
}

std::string describe_batching(uint64_t commands) {
  uint64_t in_graphs = 0, graphs = 0, instantiated = 0, patches = 0, wanted = 0;
  batch::Choices::Totals totals;
  for (Context& context : all_contexts()) {
    const batch::Sent& sent = context.batcher.sent();
    in_graphs += sent.commands_in_graphs;
    graphs += sent.graphs_launched;
    instantiated += sent.graphs_instantiated;
    patches += sent.patches;
    wanted += sent.graphs_wanted;
    totals += context.experience.choices.totals();
  }
  std::string text = "\n  " + with_commas(in_graphs) + " of them (" + percent(in_graphs, commands) +
                     ") went as " + with_commas(graphs) + " launches of " +
                     with_commas(instantiated) + " graphs, with " + with_commas(patches) +
                     " nodes patched.";
  if (100 * calls.never_held >= commands)
    text += "\n  " + percent(calls.never_held, commands) +
            " were on a per-thread stream, or had launch attributes that are never batched.";
  if (wanted > 0)
    text += "\n  " + with_commas(wanted) +
            " more graphs could not be made, because the device was never idle.";
  if (process.batching.always_batches) return text;

  const double seconds = std::chrono::duration<double>(totals.saved).count();
  text += "\n  That " + std::string(seconds < 0 ? "cost" : "saved") + " about " +
          decimal(std::abs(seconds), 3) + " s, by the times of the same steps without batching.";
  const auto explain = [&](uint64_t count, const char* reason) {
    if (100 * count >= commands) text += "\n  " + percent(count, commands) + reason;
  };
  explain(totals.alone,
          " were sent one at a time: they came slowly, in new orders or from many threads.");
  explain(totals.learning, " passed through while their steps were new or being timed.");
  explain(totals.no_gain, " passed through, because graphs were no faster.");
  return text;
}

}  // namespace

void count_call(std::string_view name) {
  if (name.starts_with("cuLaunchKernel") || name.starts_with("cuLaunchCooperative"))
    ++calls.launches;
  if (name.starts_with("cuMemset")) ++calls.fills;
  if (name.starts_with("cuMemcpy")) ++calls.copies;
}

void count_launch_never_held() { ++calls.never_held; }

void count_end_of_batch(const char* name, uint64_t length) {
  keep_books([&] {
    Causes& causes = base::immortal<Causes>();
    std::unique_lock lock(causes.mutex);
    Cause& cause = causes.by_name[name];
    cause.commands += length;
    const uint64_t weight = ++cause.batches <= kSampleEvery ? 1 : kSampleEvery;
    if (causes.random() % weight != 0) return;
    lock.unlock();
    Stack stack{};
    backtrace(stack.data(), stack.size());
    lock.lock();
    if (cause.stacks.size() < kMostStacks || cause.stacks.contains(stack))
      cause.stacks[stack] += weight;
  });
}

void print_report() {
  const uint64_t launches = calls.launches, fills = calls.fills, copies = calls.copies;
  if (launches == 0) return;
  say(std::string(program_invocation_short_name) + " (process " + std::to_string(getpid()) +
      ") made " + with_commas(launches) + " launches, " + with_commas(fills) + " fills and " +
      with_commas(copies) + " copies." + describe_batching(launches + fills + copies) +
      describe_causes());
}

}  // namespace rill::dropin::cuda
