// The host backend's graphs. Branches really run at once.
#pragma once

#include <rill/backend.h>

#include <vector>

#include "backends/host/event.hpp"

namespace rill::backends::cpu {

/// Both a graph and an executable: a copy shares what the original retains.
struct Graph {
  struct Node {
    Work work;
    rill_node_info info{};
    Event* event = nullptr;  // that it records or waits for
    std::shared_ptr<base::tsan::Operation> sanitized{};
    size_t inputs = 0;
    std::vector<size_t> outputs;
  };

  /// Adds a node behind `after`, and returns its index.
  size_t add(const Node& node, const std::vector<size_t>& after);
  /// Adds all of `child` behind `after`, and returns its last nodes.
  std::vector<size_t> add(const Graph& child, const std::vector<size_t>& after);

  std::vector<Node> nodes;
  std::vector<std::shared_ptr<void>> retained;
};

/// Allocates all that a launch needs, while there is a caller to fail to.
LaunchPtr prepare_launch(std::shared_ptr<const Graph> graph, Fault& fault);

}  // namespace rill::backends::cpu
