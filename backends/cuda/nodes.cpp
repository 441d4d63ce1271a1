#include "backends/cuda/nodes.hpp"

#include <vector>

#include "backends/backend.hpp"

namespace rill::backends::cu {
namespace {

const void* address_of(const Copy3D::Side& side) {
  if (side.memory_type == kMemoryHost) return side.host;
  const bool has_address = side.memory_type == kMemoryDevice || side.memory_type == kMemoryUnified;
  return has_address ? reinterpret_cast<const void*>(side.device)
                     : nullptr;  // NOLINT(performance-no-int-to-ptr)
}

int node_describe(void* context, void*, void* node, rill_node_info* info) {
  int type = 0;
  if (const int code = on_handle(context, api.cuGraphNodeGetType, node, &type)) return code;
  info->kind = type == kConditionalNode ? RILL_NODE_CONDITIONAL : node_kind_of(type);
  if (info->kind == RILL_NODE_GRAPH)
    return in_context(context, api.cuGraphChildGraphNodeGetGraph, node, &info->child);
  if (info->kind != RILL_NODE_COPY) return 0;
  Copy3D copy{};
  const int code = in_context(context, api.cuGraphMemcpyNodeGetParams, node, &copy);
  info->to = address_of(copy.to);
  info->from = address_of(copy.from);
  return code;
}

KernelNode kernel_node(const rill_launch& launch) {
  const uint32_t *grid = launch.shape.grid, *block = launch.shape.block;
  return {launch.kernel,
          {grid[0], grid[1], grid[2]},
          {block[0], block[1], block[2]},
          launch.shape.shared_bytes,
          const_cast<void**>(launch.arguments),
          nullptr};
}

int capture_node(void* context, void* stream, void** node) {
  int status = 0;
  const Handle* nodes = nullptr;
  size_t count = 0;
  const int code = on_stream(context, stream, api.cuStreamGetCaptureInfo, stream, &status, nullptr,
                             nullptr, &nodes, &count);
  *node = !code && status == kCaptureActive && count == 1 ? nodes[0] : nullptr;
  return code;
}

int append_launch(void* context, void** graph, void** node, const rill_launch* launch) {
  if (const int code = *graph ? 0 : in_context(context, api.cuGraphCreate, graph, 0U)) return code;
  const KernelNode parameters = kernel_node(*launch);
  const Handle previous = *node;
  const bool has_plain_edge = previous && !launch->programmatic;
  const int code = in_context(context, api.cuGraphAddKernelNode, node, *graph,
                              has_plain_edge ? &previous : nullptr, has_plain_edge, &parameters);
  if (code || !previous || has_plain_edge) return code;
  return in_context(context, api.cuGraphAddDependencies, *graph, &previous, node,
                    &kProgrammaticEdge, 1);
}

int graph_edges(void* context, void* graph, void** from, void** to, size_t* count) {
  if (!api.get_edges_with_data)
    return on_handle(context, api.cuGraphGetEdges, graph, from, to, count);
  std::vector<uint64_t> data(from ? *count : 0);
  return on_handle(context, api.get_edges_with_data, graph, from, to, from ? data.data() : nullptr,
                   count);
}

/// cuGraphExecUpdate reports success and keeps the old cluster size. Its documentation names no
/// attribute that it does change, so this takes in all of a kernel node's attributes.
class Fingerprint {
 public:
  int add_graph(Handle graph) {
    size_t count = 0;
    if (const int code = api.cuGraphGetNodes(graph, nullptr, &count); code || count == 0)
      return code;
    std::vector<Handle> nodes(count);
    int code = api.cuGraphGetNodes(graph, nodes.data(), &count);
    for (size_t i = 0; i < count && !code; ++i) code = add_node(nodes[i]);
    return code ? code : add_edges(graph);
  }

  uint64_t value = 0;

 private:
  void add(uint64_t word) { value = (value ^ word ^ value >> 32) * 0x9E3779B97F4A7C15 + 1; }

  int add_node(Handle node) {
    int type = 0;
    Handle child = nullptr;
    if (const int code = api.cuGraphNodeGetType(node, &type)) return code;
    if (type == kKernelNode) add_attributes(node);
    if (node_kind_of(type) != RILL_NODE_GRAPH) return 0;
    const int code = api.cuGraphChildGraphNodeGetGraph(node, &child);
    return code ? code : add_graph(child);
  }

  void add_attributes(Handle node) {
    constexpr int kPreferredCluster = 11, kPreferredCarveout = 14;  // in headers from 12.8
    constexpr std::pair<int, int> kSince[] = {
        {kAccessPolicy, 11000}, {kCooperative, 11000},      {kPriority, 11070},
        {kCluster, 11080},      {kClusterPolicy, 11080},    {kSyncDomainMap, 12000},
        {kSyncDomain, 12000},   {kPreferredCluster, 12080}, {kPreferredCarveout, 12080}};
    for (const auto& [attribute, since] : kSince) {
      uint64_t words[8] = {};
      if (api.version >= since && api.cuGraphKernelNodeGetAttribute(node, attribute, words) == 0)
        for (const uint64_t word : words) add(word);
    }
    // A kernel can also fix its cluster size in its own code.
    KernelNode parameters{};
    if (api.version < 11080 || api.cuGraphKernelNodeGetParams(node, &parameters) != 0) return;
    for (int axis = 0, blocks = 0; axis < 3; ++axis)
      if (api.cuFuncGetAttribute(&blocks, kRequiredClusterX + axis, parameters.kernel) == 0)
        add(blocks);
  }

  int add_edges(Handle graph) {
    size_t count = 0;
    if (!api.get_edges_with_data) return 0;
    if (const int code = api.get_edges_with_data(graph, nullptr, nullptr, nullptr, &count);
        code || count == 0)
      return code;
    std::vector<Handle> from(count), to(count);
    std::vector<uint64_t> data(count);
    const int code = api.get_edges_with_data(graph, from.data(), to.data(), data.data(), &count);
    for (const uint64_t word : data) add(word);
    return code;
  }
};

int graph_fingerprint(void* context, void* graph, uint64_t* result) {
  Fingerprint fingerprint;
  const int code = in_context(context, [&] {
    return or_out_of_memory<kOutOfMemory>([&] { return fingerprint.add_graph(graph); });
  });
  *result = fingerprint.value;
  return code;
}

}  // namespace

static_assert(node_kind_of(kKernelNode) == RILL_NODE_KERNEL &&
              node_kind_of(kRecordNode) == RILL_NODE_RECORD &&
              node_kind_of(kAllocationNode) == RILL_NODE_ALLOCATION &&
              node_kind_of(kFreeNode) == RILL_NODE_FREE);

void add_node_functions(rill_backend& table) {
  table.graph_list_nodes = [](void* context, void* graph, void** nodes, size_t count) {
    return on_handle(context, api.cuGraphGetNodes, graph, nodes, &count);
  };
  table.graph_edges = [](void* context, void* graph, void** from, void** to, size_t* count) {
    return or_out_of_memory<kOutOfMemory>(
        [&] { return graph_edges(context, graph, from, to, count); });
  };
  table.graph_fingerprint = graph_fingerprint;
  table.graph_find_node = [](void* context, void* clone, void* original, void** node) {
    return on_handle(context, api.cuGraphNodeFindInClone, node, original, clone);
  };
  table.graph_append_launch = append_launch;
  table.capture_node = capture_node;
  table.node_describe = node_describe;
  table.node_set_launch = [](void* context, void*, void* node, const rill_launch* launch) {
    const KernelNode parameters = kernel_node(*launch);
    return in_context(context, api.cuGraphKernelNodeSetParams, node, &parameters);
  };
  table.executable_set_launch = [](void* context, void* executable, void* node,
                                   const rill_launch* launch) {
    const KernelNode parameters = kernel_node(*launch);
    return in_context(context, api.cuGraphExecKernelNodeSetParams, executable, node, &parameters);
  };
  table.node_kernel_name = [](void* context, void* node, const char** name) {
    KernelNode parameters{};
    if (api.cuFuncGetName &&
        in_context(context, api.cuGraphKernelNodeGetParams, node, &parameters) == 0)
      in_context(context, api.cuFuncGetName, name, parameters.kernel);
    return 0;
  };
  table.record_external = [](void* context, void* event, void* stream) {
    return on_stream(context, stream, api.cuEventRecordWithFlags, event, stream, kRecordExternal);
  };
  table.wait_external = [](void* context, void* stream, void* event) {
    return on_stream(context, stream, api.cuStreamWaitEvent, stream, event, kWaitExternal);
  };
}

}  // namespace rill::backends::cu
