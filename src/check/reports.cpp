// The checker's settings, its reports, and the exit status that they cause.
#include <unistd.h>

#include <cstdio>

#include "base/settings.hpp"
#include "base/symbol_name.hpp"
#include "src/check/host_guard.hpp"
#include "src/check/state.hpp"

namespace rill::core::checker {
namespace {

constexpr int kExitStatus = 66;  // as the sanitizers' for a race

enum class Mode { off, report, abort };

void summarize();

struct Settings {
  Settings() {
    mode = base::word_setting("RILL_CHECK", Mode::off,
                              {{"on", Mode::report}, {"abort", Mode::abort}, {"off", Mode::off}});
    if (mode == Mode::off) return;
    quarantine_bytes = size_t{base::number_setting("RILL_CHECK_QUARANTINE_MIB", 256, 0, 1 << 20)}
                       << 20;
    enabled = true;
    process = getpid();
    std::atexit(summarize);
  }

  Mode mode = Mode::off;
  size_t quarantine_bytes = 0;
  pid_t process = 0;  // and not a child that it forks
};

const Settings& settings() {
  static const Settings read;
  return read;
}

struct Reports {
  base::Mutex mutex;
  std::atomic<bool> has_findings{false};
  std::deque<Finding> findings RILL_GUARDED_BY(mutex);
  // One place can be reached by many stacks, but naming it is slow.
  std::set<std::tuple<CallSite, CallSite, bool>> stacks RILL_GUARDED_BY(mutex);
  /// Whether each was certain.
  std::map<std::pair<std::string, std::string>, bool> places RILL_GUARDED_BY(mutex);
};

Reports& reports() { return base::immortal<Reports>(); }

std::string on_stream(const Operation& operation) {
  return operation.stream.empty() ? "" : fmt::format(" on stream '{}'", operation.stream);
}

std::string name_of(const Operation& operation) {
  constexpr size_t kLongest = 100;
  if (operation.kind != Operation::kKernel) return operation.name;
  const std::string name = base::plain_name(operation.name.c_str());
  return fmt::format("kernel '{}{}'", name.substr(0, kLongest),
                     name.size() > kLongest ? "..." : "");
}

std::string describe(const Actor& actor, const char* does, const std::string& place) {
  const Operation& operation = *actor.operation;
  if (!actor.launch)
    return fmt::format("{} {} them{}\n      at {}", name_of(operation), does, on_stream(operation),
                       place);
  return fmt::format(
      "{} {} them in a graph that runs{}, and was captured{}\n      at {}\n      launched at {}",
      name_of(operation), does, on_stream(*actor.launch), on_stream(operation), place,
      checker::describe(actor.launch->site));
}

std::string describe_bytes(const Finding& finding) {
  const auto [begin, end] = finding.bytes;
  const Allocation* allocation = finding.allocation.get();
  if (!allocation)
    return fmt::format("bytes {:#x} to {:#x}, which are not rill's memory", begin, end - 1);
  return fmt::format("bytes {} to {} of the {} of {} bytes that was made at {}",
                     begin - allocation->begin, end - 1 - allocation->begin, allocation->noun,
                     allocation->bytes, checker::describe(allocation->creation->site));
}

std::string remedy(const Finding& finding) {
  const Actor &first = finding.first, &second = finding.second;
  const bool in_one_graph = first.launch && first.launch == second.launch;
  const auto stream_of = [&](const Actor& actor) {
    return (actor.launch && !in_one_graph ? actor.launch : actor.operation)->stream;
  };
  const std::string earlier = stream_of(first), later = stream_of(second);
  if (first.operation->kind == Operation::kDrop)
    return second.launch
               ? "keep the memory as long as the graph, or name it with use_on in the capture"
               : "keep the memory until this work has been submitted";
  std::string wait;
  if (second.operation->kind == Operation::kHost)
    wait = fmt::format("synchronize stream '{}' between the two", earlier);
  else if (first.operation->kind == Operation::kAllocation)
    wait = fmt::format(
        "its last owner's work may still be queued, so declare its use on stream '{}' with use_on",
        later);
  else if (second.operation->kind == Operation::kDrop)
    wait = fmt::format(
        "its next owner will not wait for stream '{}' unless you declare that use with use_on",
        earlier);
  else
    wait = fmt::format("make stream '{}' wait for stream '{}' between the two{}", later, earlier,
                       in_one_graph ? ", in the capture" : "");
  if (!Locked()->sees_raw_calls)
    wait +=
        ". If a vendor's call orders them, say so with rill::declare_order or "
        "rill::declare_synchronized";
  return wait;
}

/// The declaration that would settle a possible race.
std::string advice(const Finding& finding) {
  std::string text;
  for (const auto& [actor, does] :
       {std::pair{&finding.first, finding.first_does}, {&finding.second, finding.second_does}}) {
    const Operation& operation = *actor->operation;
    const bool is_in_doubt =
        std::string_view(does).starts_with("may") ||
        (finding.first.launch && finding.first.launch == finding.second.launch);
    if (operation.kind != Operation::kKernel || !is_in_doubt) continue;
    const std::string line = fmt::format(
        "\n  or:    if {} does not touch those bytes, put rill::declare_launch(stream, "
        "rill::reads(...), rill::writes(...)) before it, with the bytes that it does",
        name_of(operation));
    if (line != text) text += line;
  }
  return text;
}

std::string counted(size_t count, const char* noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

void summarize() {
  if (settings().process != getpid()) return;
  report_host_accesses();
  report_findings();
  base::Lock lock(reports().mutex);
  const size_t races = std::ranges::count_if(reports().places,
                                             [](const auto&place) { return place.second; }),
               possible = reports().places.size() - races;
  lock.unlock();
  std::string result = counted(races, "race") + " and " + counted(possible, "possible race");
  if (races > 0)
    result += fmt::format(", so the exit status is {}", kExitStatus);
  else if (possible == 0 && totals.kernels == 0)
    result = "nothing, but it saw no kernel's accesses, so that proves little";
  std::fputs(
      fmt::format(
          "rill: RILL_CHECK saw {} and {} copies and fills, and could not see {}. It found {}\n",
          counted(totals.kernels, "kernel"), totals.transfers.load(),
          counted(totals.unseen_operations, "operation"), result)
          .c_str(),
      stderr);
  if (races > 0) std::exit(kExitStatus);  // the C library goes on with the other exit handlers
}

void report_once(const Finding& finding) {
  const std::string first = checker::describe(finding.first.operation->site,
                                              finding.first.operation->name),
                    second = checker::describe(finding.second.operation->site,
                                               finding.second.operation->name);
  {
    const base::Lock lock(reports().mutex);
    const auto [known, is_new] =
        reports().places.emplace(std::minmax(first, second), finding.is_certain);
    if (!is_new && (!finding.is_certain || std::exchange(known->second, true))) return;
  }
  const bool is_stale = finding.first.operation->kind == Operation::kDrop;
  const std::string text = fmt::format(
      "{}{} {}\n  first: {}\n  then:  {}\n  fix:   {}{}", finding.is_certain ? "" : "possible ",
      is_stale ? "use after a drop of" : "race: nothing orders two accesses to",
      describe_bytes(finding), describe(finding.first, finding.first_does, first),
      describe(finding.second, finding.second_does, second), remedy(finding),
      finding.is_certain ? "" : advice(finding));
  const char* device = finding.first.operation->device;
  report({RILL_ERROR_RACE, 0, "check", device, text.c_str()});
  if (finding.is_certain && settings().mode == Mode::abort) std::abort();
}

}  // namespace

std::atomic<bool> enabled{false};

void read_settings() { settings(); }

bool finds_races() { return settings().mode != Mode::off; }

void abort_for_lack_of_memory() noexcept {
  std::fputs("rill: RILL_CHECK is out of host memory, and cannot go on\n", stderr);
  std::abort();
}

size_t quarantine_bytes() { return settings().quarantine_bytes; }

void add_finding(Finding finding) {
  const base::Lock lock(reports().mutex);
  if (!reports()
           .stacks
           .emplace(finding.first.operation->site, finding.second.operation->site,
                    finding.is_certain)
           .second)
    return;
  reports().findings.push_back(std::move(finding));
  reports().has_findings = true;
}

void report_findings() noexcept {
  while (reports().has_findings)
    or_report("check", [] {
      base::Lock lock(reports().mutex);
      const std::deque<Finding> findings = std::exchange(reports().findings, {});
      reports().has_findings = false;
      lock.unlock();
      std::ranges::for_each(findings, report_once);
    });
}

size_t clear_reports() {
  const base::Lock lock(reports().mutex);
  reports().stacks.clear();
  return std::exchange(reports().places, {}).size();
}

}  // namespace rill::core::checker
