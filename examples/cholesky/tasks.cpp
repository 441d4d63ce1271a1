#include "cholesky/tasks.hpp"

#include <algorithm>
#include <map>

namespace cholesky {

TaskGraph::TaskGraph(double* matrix, int n, int tile) {
  // A tile is read only after its last write, so the last writer is all there is to wait for.
  std::map<const double*, int> last_writer;
  const auto at = [&](int row, int column) { return matrix + row + size_t(column) * n; };
  const auto extent = [&](int first) { return std::min(tile, n - first); };
  const auto add = [&](Operation operation, int i, int j, int k, const double* a, const double* b) {
    const int number = static_cast<int>(tasks.size());
    tasks.push_back({operation, j - k <= tile, at(i, j), a, b, extent(i), extent(j), extent(k), n});
    inputs.emplace_back();
    dependents.emplace_back();
    for (const double* used : {a, b, static_cast<const double*>(at(i, j))}) {
      const auto writer = last_writer.find(used);
      if (writer == last_writer.end()) continue;
      inputs[number].push_back(writer->second);
      dependents[writer->second].push_back(number);
    }
    last_writer[at(i, j)] = number;
  };

  for (int k = 0; k < n; k += tile) {
    add(Operation::potrf, k, k, k, nullptr, nullptr);
    for (int i = k + tile; i < n; i += tile) add(Operation::trsm, i, k, k, at(k, k), nullptr);
    for (int j = k + tile; j < n; j += tile) {
      add(Operation::syrk, j, j, k, at(j, k), nullptr);
      for (int i = j + tile; i < n; i += tile) add(Operation::gemm, i, j, k, at(i, k), at(j, k));
    }
  }
}

Dataflow::Dataflow(const TaskGraph& graph) : graph_(graph), unfinished_(graph.tasks.size()) {
  for (const std::vector<int>& inputs : graph.inputs) missing_.push_back(inputs.size());
  ready_.emplace(true, 0);  // every other task depends on the first
}

int Dataflow::take() {
  const int task = -ready_.top().second;
  ready_.pop();
  return task;
}

void Dataflow::finish(int task) {
  --unfinished_;
  for (const int next : graph_.dependents[task])
    if (--missing_[next] == 0) ready_.emplace(graph_.tasks[next].urgent, -next);
}

}  // namespace cholesky
