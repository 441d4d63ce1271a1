#include "support/rig.hpp"

#include <cstring>
#include <future>
#include <map>
#include <numeric>
#include <rill/check.hpp>
#include <thread>

namespace test {
namespace {

/// Zeroed pinned ints that last as long as the process, since a kernel may outlive its test.
int* pinned_words(rill::Context context, size_t count) {
  constexpr size_t kWords = 1 << 18, kStride = 16;
  struct Supply {
    rill::Buffer<int> words;
    size_t used = 0;
  };
  static std::mutex mutex;
  static auto& supplies = *new std::map<rill_context*, Supply>;
  const std::lock_guard lock(mutex);
  Supply& supply = supplies[context.handle()];
  if (!supply.words) supply.words = rill::Buffer<int>(context, kWords, rill::MemoryKind::pinned);
  int* words =
      supply.words.subspan(std::exchange(supply.used, supply.used + kStride), count).data();
  std::fill_n(words, count, 0);
  return words;
}

}  // namespace

rill::Context device() {
  static const rill::Context context = [] {
    const rill::Context opened = rill::Context::open();
    // Now, because loading and allocating can wait behind a gate.
    kernels(opened);
    pinned_words(opened, 1);
    return opened;
  }();
  return context;
}

std::optional<rill::Context> second_device() {
  const rill::DeviceInfo first = device().info();
  for (const rill::DeviceInfo& other : rill::list_devices())
    if (std::string_view(other.backend) == first.backend && other.ordinal != first.ordinal)
      return rill::Context::open(other.id);
  return std::nullopt;
}

bool on(std::string_view backend) { return backend == device().info().backend; }

bool hip_from(std::string_view version) {
  return on("hip") && strverscmp(std::string(rill::list_backends()[1].version).c_str(),
                                 std::string(version).c_str()) >= 0;
}

bool driver_is(std::string_view version) {
  for (const rill::BackendInfo& backend : rill::list_backends())
    if (on(backend.name)) return std::string_view(backend.version).starts_with(version);
  return false;
}

rill_backend table_of(const char* backend) {
  rill_backend table{.size = sizeof table};
  rill::detail::check(rill_backend_find(backend, &table));
  return table;
}

const rill_backend& host_table() {
  static const rill_backend table = table_of("host");
  return table;
}

bool graphs_own_memory() { return device().info().capabilities & RILL_CAPABILITY_GRAPH_OWNERSHIP; }

Gate::Gate(rill::Context context, std::chrono::milliseconds limit)
    : context_(context), words_(pinned_words(context, 4)) {
  word(2) = static_cast<int>(limit.count());
  kernels(context);
}

void Gate::hold(rill::StreamRef stream) const {
  rill::declare_launch(stream, rill::atomically(rill::writes(words_, 4)));
  stream.launch(kernels(context_).hold, {1, 1}, words_);
}

Cell::Cell(int value, rill::Context context) : word_(pinned_words(context, 1)) { *word_ = value; }

void affine(rill::StreamRef stream, int* values, int scale, int offset, int count) {
  stream.launch(kernels(stream.context()).affine, {1, count > 1 ? 256 : 1}, values, count, scale,
                offset);
}

std::vector<int> ramp(size_t count, int first) {
  std::vector<int> values(count);
  std::iota(values.begin(), values.end(), first);
  return values;
}

bool stays_pending(const rill::Event& event) {
  return status_of([&] {
           event.synchronize({20ms, rill::WaitPolicy::sleep});
         }) == RILL_ERROR_TIMEOUT;
}

bool eventually(const std::function<bool()>& condition) {
  const auto deadline = std::chrono::steady_clock::now() + kPatience;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::yield();
  }
  return true;
}

rill::Error error_of(const std::function<void()>& action) {
  try {
    action();
    return {RILL_OK, "no error"};
  } catch (const rill::Error& error) {
    return error;
  }
}

void on_fresh_thread(const std::function<void()>& action) {
  std::async(std::launch::async, action).get();
}

ReportedErrors::ReportedErrors() {
  rill_set_error_handler(
      [](const rill_error* error, void* user) {
        auto& self = *static_cast<ReportedErrors*>(user);
        const std::lock_guard lock(self.mutex_);
        self.messages_.emplace_back(error->message);
      },
      this);
}

std::vector<std::string> ReportedErrors::messages() {
  const std::lock_guard lock(mutex_);
  return messages_;
}

std::string live_objects(rill::Context context) {
  context.trim(kPatience);
  const rill::Statistics stats = context.statistics();
  std::string text;
  for (const auto& [name, count] :
       {std::pair{"streams", stats.streams},
        {"events", stats.events},
        {"graphs", stats.graphs},
        {"modules", stats.modules},
        {"buffer bytes", stats.buffer_bytes + stats.dropped_buffer_bytes},
        {"scratch bytes", stats.scratch.reserved + stats.pinned_scratch.reserved},
        {"staging bytes", stats.staging.reserved}})
    text += std::to_string(count) + " " + name + "; ";
  return text;
}

ScopedLimit::ScopedLimit(rill::Limit which, size_t value, rill::Context context)
    : context_(context), which_(which), before_(context.limit(which)) {
  context.trim(kPatience);
  context.set_limit(which, value);
}

}  // namespace test
