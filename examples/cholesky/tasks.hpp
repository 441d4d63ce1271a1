// The factorisation A = L L' as tasks on tiles. Nothing here knows of a device.
#pragma once

#include <cstddef>
#include <queue>
#include <vector>

namespace cholesky {

enum class Operation {
  potrf,  ///< c = chol(c)
  trsm,   ///< c = c inv(a')
  syrk,   ///< c -= a a'
  gemm,   ///< c -= a b'
};

struct Task {
  Operation operation;
  bool urgent;  ///< the next panel waits for it
  double* c;
  const double* a;
  const double* b;
  int rows, columns;  ///< of c
  int depth;          ///< the columns of a and b
  int stride;         ///< between columns
};

struct TaskGraph {
  /// For the lower triangle of a column-major matrix of order `n`. Its last tiles may be smaller.
  TaskGraph(double* matrix, int n, int tile);

  std::vector<Task> tasks;  ///< in an order that one stream could run
  std::vector<std::vector<int>> inputs, dependents;
};

/// One run of a graph, as the host sees it: a task is ready once its inputs have finished.
class Dataflow {
 public:
  explicit Dataflow(const TaskGraph& graph);

  bool done() const { return unfinished_ == 0; }
  bool any_ready() const { return !ready_.empty(); }
  /// Urgent tasks first, then the earliest.
  int take();
  void finish(int task);

 private:
  using Rank = std::pair<bool, int>;

  const TaskGraph& graph_;
  std::vector<size_t> missing_;
  std::priority_queue<Rank> ready_;
  size_t unfinished_;
};

}  // namespace cholesky
