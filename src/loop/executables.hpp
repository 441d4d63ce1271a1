// A loop's executables: one for each shape of step that it has lately seen.
#pragma once

#include "src/graph/native.hpp"
#include "src/memory/recording.hpp"

namespace rill::core {

/// A stream that a step has forked.
struct Fork {
  StreamPtr stream;
  /// Its count of submissions when the loop's stream last followed all of them.
  uint64_t followed = 0;
};

/// One step as an executable. It is released in the order of the loop's stream.
struct StepGraph final : PendingRelease {
  explicit StepGraph(Context& context) : graph(context), executable(context) {}

  NativeGraph graph;
  NativeExecutable executable;
  size_t nodes = 0;
  uint64_t hash = 0;  // of what rill saw of its operations
  // For replays.
  std::unique_ptr<Recording> recording;
  std::vector<Fork> forks;
};

class Executables {
 public:
  explicit Executables(Stream& stream) : stream_(stream) { graphs_.reserve(kMost); }
  ~Executables();
  Executables(const Executables&) = delete;
  Executables& operator=(const Executables&) = delete;

  /// Whether an executable can be updated and launched again, whatever its step had.
  static bool can_update(const Context& context) {
    return context.ops.executable_update && !context.has_quirk(RILL_QUIRK_HOST_NODES_RUN_ONCE);
  }

  /// One that now runs `graph`, or null.
  StepGraph* try_update(void* graph, size_t nodes, uint64_t hash, bool priorities);
  /// It takes the place of the one that was used longest ago.
  void add(std::unique_ptr<StepGraph> graph) noexcept;

  static constexpr size_t kMost = 8;

 private:
  Stream& stream_;
  std::vector<std::unique_ptr<StepGraph>> graphs_;  // the latest first
};

}  // namespace rill::core
