// What the tests share: the device under test, gates, and short ways to say what should happen.
#pragma once

#include <rill/backend.h>

#include <chrono>
#include <functional>
#include <optional>
#include <rill/rill.hpp>

#include "support/kernels.hpp"

namespace test {

using namespace std::chrono_literals;

/// Long enough for anything that is not stuck.
inline constexpr auto kPatience = 20s;
inline constexpr size_t kMiB = 1 << 20;

/// The device that RILL_DEVICE names.
rill::Context device();
/// The next device of the same backend, if there is one.
std::optional<rill::Context> second_device();
bool on(std::string_view backend);
/// Whether the device's driver has a version that starts so.
bool driver_is(std::string_view version);
/// Whether it is HIP, of that version or a later one.
bool hip_from(std::string_view version);
inline bool under_compute_sanitizer() { return std::getenv("NV_SANITIZER_INJECTION_PORT_BASE"); }
/// A copy of a backend's table.
rill_backend table_of(const char* backend);
/// The host backend's table, for the functions of a table that wraps it.
const rill_backend& host_table();
/// Whether memory in native graphs returns by itself.
bool graphs_own_memory();

/// Holds a stream in a kernel until it is opened, or its time runs out. Make it before any stream
/// is held: allocating can wait for running kernels.
class Gate {
 public:
  explicit Gate(rill::Context context = device(), std::chrono::milliseconds limit = kPatience);
  ~Gate() { open(); }
  Gate(const Gate&) = delete;
  Gate& operator=(const Gate&) = delete;

  void hold(rill::StreamRef stream) const;
  void open() const { word(0) = 1; }
  bool reached() const { return word(1); }
  bool timed_out() const { return word(3); }
  int* words() const { return words_; }

 private:
  std::atomic_ref<int> word(int index) const { return std::atomic_ref<int>(words_[index]); }

  rill::Context context_;
  int* words_;
};

/// A pinned int that kernels write and the test reads. Its memory is never reused.
class Cell {
 public:
  explicit Cell(int value = 0, rill::Context context = device());
  int* address() const { return word_; }
  rill::Span<int> span() const { return rill::unowned(word_, 1); }
  int get() const { return std::atomic_ref<int>(*word_); }

 private:
  int* word_;
};

/// Submits `value = value * scale + offset` on `count` ints.
void affine(rill::StreamRef stream, int* values, int scale, int offset, int count = 1);
inline void set(rill::StreamRef stream, int* value, int to) { affine(stream, value, 0, to); }
/// Appends a decimal digit, so that the result spells the order in which work ran.
inline void append(rill::StreamRef stream, const Cell& cell, int digit) {
  affine(stream, cell.address(), 10, digit);
}

template <class Memory>
auto download(rill::StreamRef stream, const Memory& memory) {
  std::vector<typename Memory::value_type> values(memory.size());
  stream.copy_blocking(values, memory, kPatience);
  return values;
}

/// 1, 2, 3 and so on, from `first`.
std::vector<int> ramp(size_t count, int first = 1);

/// Whether the event is still pending after a time in which unheld work would have finished.
bool stays_pending(const rill::Event& event);
bool eventually(const std::function<bool()>& condition);

/// The error that `action` throws. Its status is RILL_OK if it throws none.
rill::Error error_of(const std::function<void()>& action);
inline rill_status status_of(const std::function<void()>& action) {
  return error_of(action).status();
}
inline bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

/// Runs `action` on a thread that has never used a driver, and rethrows what it throws.
void on_fresh_thread(const std::function<void()>& action);

/// Collects what goes to rill's error handler while it exists.
class ReportedErrors {
 public:
  ReportedErrors();
  ~ReportedErrors() { rill_set_error_handler(nullptr, nullptr); }
  std::vector<std::string> messages();

 private:
  std::mutex mutex_;
  std::vector<std::string> messages_;
};

/// What exists once everything that can go has gone, as text for comparing.
std::string live_objects(rill::Context context = device());

/// Sets a limit for one scope, on a context that holds no cached memory.
class ScopedLimit {
 public:
  ScopedLimit(rill::Limit which, size_t value, rill::Context context = device());
  ~ScopedLimit() { context_.set_limit(which_, before_); }

 private:
  rill::Context context_;
  rill::Limit which_;
  size_t before_;
};

}  // namespace test

/// Checks that an expression throws rill::Error with this status.
#define CHECK_FAILS(status, ...) \
  CHECK(test::status_of([&] { static_cast<void>(__VA_ARGS__); }) == RILL_ERROR_##status)
