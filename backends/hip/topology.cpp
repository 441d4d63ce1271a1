#include "backends/hip/topology.hpp"

#include <algorithm>
#include <memory>
#include <unordered_map>

namespace rill::backends::rocm {
namespace {

struct Topology {
  struct Links {
    size_t inputs = 0;
    std::vector<Handle> outputs;
  };

  int read(Handle graph) {
    size_t count = node_count(graph), edges = 0;
    if (count == 0) return 0;
    nodes.resize(count);
    int code = api.hipGraphGetNodes(graph, nodes.data(), &count);
    if (!code) code = api.hipGraphGetEdges(graph, nullptr, nullptr, &edges);
    if (code || edges == 0) return code;
    from.resize(edges), to.resize(edges);
    code = api.hipGraphGetEdges(graph, from.data(), to.data(), &edges);
    for (size_t i = 0; i < edges; ++i) {
      std::vector<Handle>& outputs = links[from[i]].outputs;
      if (std::count(outputs.begin(), outputs.end(), to[i])) continue;
      outputs.push_back(to[i]);
      ++links[to[i]].inputs;
    }
    return code;
  }

  bool is_chain() const {
    return from.size() + 1 >= nodes.size() &&
           std::all_of(links.begin(), links.end(), [](const auto& node) {
             return node.second.inputs <= 1 && node.second.outputs.size() <= 1;
           });
  }

  std::vector<Handle> nodes, from, to;
  std::unordered_map<Handle, Links> links;
};

int make_chain(Handle graph) {
  Topology shape;
  if (const int code = shape.read(graph)) return code;
  std::vector<Handle> order;
  for (Handle node : shape.nodes)
    if (shape.links[node].inputs == 0) order.push_back(node);
  for (size_t i = 0; i < order.size(); ++i) {
    Handle node = order[i];
    for (Handle output : shape.links[node].outputs) {
      if (const int code = api.hipGraphRemoveDependencies(graph, &node, &output, 1)) return code;
      if (--shape.links[output].inputs == 0) order.push_back(output);
    }
  }
  return api.hipGraphAddDependencies(graph, order.data(), order.data() + 1, order.size() - 1);
}

}  // namespace

size_t node_count(Handle graph) {
  size_t count = 0;
  api.hipGraphGetNodes(graph, nullptr, &count);
  return count;
}

int find_leaves(Handle graph, std::vector<Handle>& leaves) {
  Topology shape;
  if (const int code = shape.read(graph)) return code;
  for (Handle node : shape.nodes)
    if (shape.links[node].outputs.empty()) leaves.push_back(node);
  return 0;
}

int with_chain(Handle graph, const std::function<int(Handle)>& use) {
  Topology shape;
  if (const int code = shape.read(graph)) return code;
  if (shape.is_chain()) return use(graph);
  Handle copy = nullptr;
  if (const int code = api.hipGraphClone(&copy, graph)) return code;
  const std::unique_ptr<void, int (*)(Handle)> owner(copy, api.hipGraphDestroy);
  const int code = make_chain(copy);
  return code ? code : use(copy);
}

}  // namespace rill::backends::rocm
