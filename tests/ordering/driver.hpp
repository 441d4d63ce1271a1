// The vendors' streams, events, captures and graphs over the simulated machine, as a backend.
// It promises no more than backend.h does, and reports a call that breaks one of its rules.
#pragma once

#include <deque>
#include <rill/rill.hpp>

#include "ordering/machine.hpp"

namespace test::ordering {

/// The ways in which runtimes differ.
struct Traits {
  uint32_t quirks = 0;
  uint32_t queue_depth = 0;
  bool graphs_own_memory = true;
  bool updates_in_place = false;
  bool has_capture_stand_ins = false;
  uint32_t operation_depth = 0;
};

/// A fault for the backend to commit once, in rill's place. The work still happens to run in time,
/// so nothing crashes and only the missing order can show.
enum class Sabotage {
  none,
  skip_wait,       ///< as if rill had not made its next wait
  claim_finished,  ///< as if rill had taken the next unfinished event for finished
};

/// Tells RILL_CHECK of work that rill cannot see into.
inline void declare(rill::StreamRef stream, const Accesses& accesses) {
  for (const auto& [begin, bytes, writes] : accesses) {
    const auto* data = static_cast<const char*>(begin);
    rill::declare_access(stream, writes ? rill::writes(data, bytes) : rill::reads(data, bytes));
  }
}

class Driver {
 public:
  /// Registers a new backend. Its context is usable for as long as this object exists.
  explicit Driver(const Traits& traits = {});

  /// A backend call behind rill's back.
  template <auto kFunction, class... Arguments>
  void raw(Arguments... arguments) {
    if ((table_.*kFunction)(this, arguments...) != 0) throw std::runtime_error("a raw call failed");
  }
  template <auto kFunction, class... Arguments>
  void* make(Arguments... arguments) {
    void* handle = nullptr;
    raw<kFunction>(arguments..., &handle);
    return handle;
  }

  /// A kernel that makes these accesses, through rill or on a native stream.
  void launch(rill::StreamRef stream, const Accesses& accesses) {
    launch(stream, kernel_, accesses);
  }
  /// Any source compiles to such a kernel, which also reads its module's code.
  static void launch(rill::StreamRef stream, const rill::Kernel& kernel, const Accesses& accesses) {
    Captures captures{};
    for (size_t i = 0; kernels_capture_addresses && i < accesses.size(); ++i)
      captures.at(i) = accesses[i].begin;
    stream.launch(kernel, {1, 1}, &accesses, captures);
    if (!kernels_capture_addresses) declare(stream, accesses);
  }
  using Captures = std::array<const void*, 32>;
  void launch_raw(void* stream, const Accesses& accesses) { submit(stream, {accesses}); }

  const Traits traits;
  Machine machine;
  rill::Context context;
  Sabotage sabotage = Sabotage::none;

 private:
  struct Graph {
    struct Node {
      Work work;
      std::vector<size_t> after;
    };
    std::vector<Node> nodes;
    std::vector<std::shared_ptr<void>> retained;
  };
  struct Executable {
    std::shared_ptr<const Graph> graph;
    std::vector<OperationPtr> launches;
    bool spent = false;
  };
  struct Capture {
    uint64_t id;
    std::unique_ptr<Graph> graph;  // null once it has ended
  };
  /// Where a stream or an event stands: behind an operation, or behind nodes of a capture.
  struct Place {
    OperationPtr operation;
    std::shared_ptr<Capture> capture;
    std::vector<size_t> nodes;
  };
  struct Stream : Place {
    bool blocking = false, destroyed = false;
  };
  struct Event {
    Place place, stand_in;
    Stream* stream = nullptr;
    bool destroyed = false;
  };

  void fill_in_device_calls();
  void fill_in_stream_calls();
  void fill_in_kernel_calls();
  void fill_in_graph_calls();

  int refuse(const char* reason);
  Stream& stream_of(void* handle);
  Event& event_of(void* handle);
  bool null_stream_is_barred() const;
  void check_capture_mode();
  bool is_usable(const Event& event);

  int submit(void* stream, Work work, const OperationPtr& awaited = nullptr);
  int wait(void* stream, const Place& place);
  int query(const OperationPtr& operation, int* ready);
  int nest(void* stream, const Graph& child);
  int run(Executable& executable, void* stream);

  rill_backend table_{};
  rill::Kernel kernel_;
  Stream null_, per_thread_;
  std::deque<Stream> streams_;  // destroyed ones stay, so that a late use is a finding
  std::deque<Event> events_;
  std::vector<Stream*> blocking_{&per_thread_}, capturing_;
  rill_capture_mode thread_mode_ = RILL_CAPTURE_GLOBAL;
  uint64_t captures_ = 0;
};

}  // namespace test::ordering
