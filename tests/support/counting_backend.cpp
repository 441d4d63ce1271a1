#include "support/counting_backend.hpp"

#include <array>
#include <atomic>

#include "support/rig.hpp"

namespace test::counting {
namespace {

// clang-format off
#define EACH_FUNCTION(X) \
  X(available_memory) X(allocate) X(deallocate) X(describe_pointer) X(stream_create) \
  X(stream_destroy) X(stream_query) X(event_create) X(event_destroy) \
  X(record) X(wait) X(event_query) X(elapsed) \
  X(copy) X(fill) X(call) X(launch) \
  X(owns_stream) X(capture_begin) X(capture_end) X(capture_info) \
  X(capture_graph) X(graph_clone) X(graph_destroy) X(graph_nodes) \
  X(graph_instantiate) X(executable_launch) X(executable_destroy) X(graph_retain)
// clang-format on

#define AS_NAME(function) std::string_view(#function),
constexpr std::array kNames{EACH_FUNCTION(AS_NAME)};

// Codes from here up are injected statuses.
constexpr int kInjected = 100'000;

rill_backend inner;
std::array<std::atomic<size_t>, kNames.size()> counts;
std::atomic<rill_status (*)(std::string_view)> current_interceptor{nullptr};

constexpr size_t index_of(std::string_view name) {
  size_t index = 0;
  while (kNames[index] != name) ++index;
  return index;
}

template <auto kFunction, size_t kIndex>
constexpr auto counted = [](auto... arguments) -> int {
  ++counts[kIndex];
  const auto interceptor = current_interceptor.load();
  if (const rill_status status = interceptor ? interceptor(kNames[kIndex]) : RILL_OK)
    return kInjected + status;
  return (inner.*kFunction)(arguments...);
};

rill_status explain(void* user, int code, const char** text) {
  if (code < kInjected) return inner.explain(user, code, text);
  *text = "an injected failure";
  return static_cast<rill_status>(code - kInjected);
}

rill::Context open() {
  rill_backend table = inner = table_of(test::device().info().backend);
  table.name = "counting";
  table.explain = explain;
  table.load_empty_module = nullptr;  // so that every free counts as `deallocate`
  table.record_device = nullptr;      // and every event as `event_create`
#define WRAP(function) table.function = counted<&rill_backend::function, index_of(#function)>;
  EACH_FUNCTION(WRAP)
  rill::detail::check(rill_backend_register(&table));
  return rill::Context::open("counting");
}

}  // namespace

rill::Context device() {
  static const rill::Context context = open();
  return context;
}

Calls calls_during(const std::function<void()>& action) {
  for (auto& count : counts) count = 0;
  action();
  Calls calls;
  for (size_t i = 0; i < counts.size(); ++i)
    if (counts[i] > 0) calls[std::string(kNames[i])] = counts[i];
  return calls;
}

void set_interceptor(rill_status (*interceptor)(std::string_view)) {
  current_interceptor = interceptor;
}

}  // namespace test::counting
