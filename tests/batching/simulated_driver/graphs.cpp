// Captures, and graphs that are chains.
#include <algorithm>

#include "batching/simulated_driver/state.hpp"

struct CUgraphExec_st {
  CUgraph graph;
  std::vector<CUgraphNode_st> nodes;
  uint64_t limits_version;
  sim::Ticket last_launch;
};

using namespace sim;

namespace {

// The drop-in uses the first versions of the kernel node's calls, whose struct is a prefix.
CUresult describe(CUgraphNode_st& node, const CUDA_KERNEL_NODE_PARAMS_v1& p) {
  Launch launch{p.func,
                {p.gridDimX, p.gridDimY, p.gridDimZ},
                {p.blockDimX, p.blockDimY, p.blockDimZ},
                p.sharedMemBytes,
                node.launch ? node.launch->cluster : 0};
  if (const CUresult error = validate(launch)) return error;
  if (const CUresult error = take_arguments(launch, p.kernelParams, p.extra)) return error;
  node.launch = launch;
  return CUDA_SUCCESS;
}

CUresult describe(CUgraphNode_st& node, const CUDA_MEMSET_NODE_PARAMS& p) {
  node.allocations.push_back(allocation_of(p.dst, p.width * p.elementSize));
  node.transfer = fill_work(p.dst, p.value, p.elementSize, p.width);
  return CUDA_SUCCESS;
}

CUresult describe(CUgraphNode_st& node, const CUDA_MEMCPY3D& p) {
  node.allocations.push_back(allocation_of(p.dstDevice, p.WidthInBytes));
  node.allocations.push_back(allocation_of(p.srcDevice, p.WidthInBytes));
  node.transfer = copy_work(p.dstDevice, p.srcDevice, p.WidthInBytes);
  return CUDA_SUCCESS;
}

template <class Parameters>
CUresult add(CUgraphNode* node, CUgraph graph, const CUgraphNode* after, size_t count,
             const Parameters* parameters) {
  SIM_ENTER();
  SIM_MAY_FAIL();
  if (count != 0 && (graph->nodes.empty() || count != 1 || *after != &graph->nodes.back()))
    misuse("a graph is no chain");
  graph->missing_edges += count == 0 && !graph->nodes.empty();
  *node = &graph->nodes.emplace_back();
  return describe(**node, *parameters);
}

template <class Parameters>
CUresult patch(CUgraphExec executable, CUgraphNode node, const Parameters* parameters) {
  SIM_ENTER();
  SIM_MAY_FAIL();
  if (!state().graphs.contains(executable->graph)) misuse("a patch names a destroyed graph's node");
  size_t index = 0;
  while (&executable->graph->nodes.at(index) != node) ++index;
  CUgraphNode_st& patched = executable->nodes[index];
  patched.allocations = node->allocations;
  return describe(patched, *parameters);
}

bool is_live(uint64_t number) {
  return std::ranges::any_of(state().allocations,
                             [&](const auto& entry) { return entry.second.number == number; });
}

}  // namespace

#undef cuGraphAddKernelNode
#undef cuGraphExecKernelNodeSetParams

extern "C" {

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
  std::swap(*mode, capture_mode);
  return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture(CUstream handle, CUstreamCaptureMode mode) {
  SIM_ENTER_STREAM(handle);
  if (stream == stream->context->null_stream) return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
  if (stream->capture) return CUDA_ERROR_ILLEGAL_STATE;
  state().graphs.insert(stream->capture = new CUgraph_st);
  stream->capture_mode = mode;
  return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream handle, CUgraph* graph) {
  SIM_ENTER_STREAM(handle);
  if (!stream->capture) return CUDA_ERROR_ILLEGAL_STATE;
  *graph = std::exchange(stream->capture, nullptr);
  if (!std::exchange(stream->is_invalidated, false)) return CUDA_SUCCESS;
  state().graphs.erase(*graph);
  delete std::exchange(*graph, nullptr);
  return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
}

CUresult cuStreamIsCapturing(CUstream handle, CUstreamCaptureStatus* status) {
  SIM_ENTER_STREAM(handle);
  SIM_MAY_FAIL();
  *status =
      static_cast<CUstreamCaptureStatus>((stream->capture != nullptr) + stream->is_invalidated);
  return CUDA_SUCCESS;
}

CUresult cuGraphCreate(CUgraph* graph, unsigned) {
  SIM_ENTER();
  SIM_MAY_FAIL();
  state().graphs.insert(*graph = new CUgraph_st);
  return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph graph) {
  const Lock lock(state().mutex);
  state().graphs.erase(graph);
  delete graph;
  return CUDA_SUCCESS;
}

CUresult cuGraphGetNodes(CUgraph graph, CUgraphNode*, size_t* count) {
  *count = graph->nodes.size();
  return CUDA_SUCCESS;
}

CUresult cuGraphAddKernelNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* after,
                              size_t count, const CUDA_KERNEL_NODE_PARAMS_v1* parameters) {
  return add(node, graph, after, count, parameters);
}

CUresult cuGraphAddMemsetNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* after,
                              size_t count, const CUDA_MEMSET_NODE_PARAMS* parameters, CUcontext) {
  return add(node, graph, after, count, parameters);
}

CUresult cuGraphAddMemcpyNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* after,
                              size_t count, const CUDA_MEMCPY3D* parameters, CUcontext) {
  return add(node, graph, after, count, parameters);
}

CUresult cuGraphAddDependencies(CUgraph graph, const CUgraphNode* from, const CUgraphNode* to,
                                const CUgraphEdgeData* data, size_t count) {
  SIM_ENTER();
  SIM_MAY_FAIL();
  if (count != 1 || *to != &graph->nodes.back() || *from != &graph->nodes.end()[-2])
    misuse("a graph is no chain");
  if (data->type == CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC && !((*from)->launch && (*to)->launch))
    return CUDA_ERROR_INVALID_VALUE;
  --graph->missing_edges;
  return CUDA_SUCCESS;
}

CUresult cuGraphKernelNodeSetAttribute(CUgraphNode node, CUkernelNodeAttrID id,
                                       const CUkernelNodeAttrValue* value) {
  SIM_ENTER();
  SIM_MAY_FAIL();
  if (id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION) node->launch->cluster = value->clusterDim.x;
  return validate(*node->launch);
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* executable, CUgraph graph, unsigned long long) {
  SIM_ENTER();
  SIM_MAY_FAIL();
  if (graph->missing_edges != 0) misuse("a graph is no chain");
  synchronize_alone(lock, current());
  *executable = new CUgraphExec_st{
      graph, {graph->nodes.begin(), graph->nodes.end()}, current()->limits_version};
  for (CUgraphNode_st& node : (*executable)->nodes)
    if (node.launch) node.function_version = node.launch->function->version;
  state().executables[*executable] = current();
  return CUDA_SUCCESS;
}

CUresult cuGraphExecDestroy(CUgraphExec executable) {
  Lock lock(state().mutex);
  if (!state().executables.contains(executable)) misuse("an executable is destroyed twice");
  state().changed.wait(lock, [&] { return state().executables[executable]->submitting == 0; });
  state().executables.erase(executable);
  delete executable;
  return CUDA_SUCCESS;
}

CUresult cuGraphExecKernelNodeSetParams(CUgraphExec executable, CUgraphNode node,
                                        const CUDA_KERNEL_NODE_PARAMS_v1* parameters) {
  return patch(executable, node, parameters);
}

CUresult cuGraphExecMemsetNodeSetParams(CUgraphExec executable, CUgraphNode node,
                                        const CUDA_MEMSET_NODE_PARAMS* parameters, CUcontext) {
  return patch(executable, node, parameters);
}

CUresult cuGraphExecMemcpyNodeSetParams(CUgraphExec executable, CUgraphNode node,
                                        const CUDA_MEMCPY3D* parameters, CUcontext) {
  return patch(executable, node, parameters);
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream handle) {
  SIM_ENTER_STREAM(handle);
  SIM_MAY_FAIL();
  if (stream->capture) misuse("a graph is launched into a capture");
  if (state().executables.at(executable) != stream->context)
    misuse("a graph is in another context");
  if (executable->limits_version != stream->context->limits_version)
    misuse("a graph is older than the context's limits");
  std::vector<Work> chain;
  for (const CUgraphNode_st& node : executable->nodes) {
    if (node.launch && node.function_version != node.launch->function->version)
      misuse("a graph is older than its function");
    if (!std::ranges::all_of(node.allocations, is_live)) misuse("a graph names freed memory");
    chain.push_back(node.launch ? work_of(*node.launch) : node.transfer);
  }
  const auto run = [chain] {
    return std::ranges::all_of(chain, [](const Work& w) { return w(); });
  };
  submit(lock, stream, run, {executable->last_launch});
  executable->last_launch = stream->last;
  return CUDA_SUCCESS;
}

}  // extern "C"
