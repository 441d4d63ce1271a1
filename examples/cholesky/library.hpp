// The tile operations. Each program links one implementation: lapack.cpp or cuda.cpp.
#pragma once

#include <functional>
#include <rill/check.hpp>
#include <rill/rill.hpp>

#include "cholesky/tasks.hpp"

namespace cholesky {

/// Factorises the matrix, and returns when that is finished.
using Solver = std::function<void()>;

/// The schedules without rill, for comparison. They are empty if the platform has none.
struct Baselines {
  Solver polling, graph;
};

/// For the checker, which would otherwise presume that a task reads the whole matrix. `declare`
/// gets the tile that the task writes, and the two that it reads.
template <class Declare>
void with_tiles(const Task& task, Declare declare) {
  const auto shape = [&](const double* first, int rows, int columns) {
    return rill::Rectangle{first ? size_t(rows) : 0, size_t(columns), size_t(task.stride)};
  };
  const int rows_of_a = task.operation == Operation::trsm ? task.columns : task.rows;
  declare(rill::writes_2d(task.c, shape(task.c, task.rows, task.columns)),
          rill::reads_2d(task.a, shape(task.a, rows_of_a, task.depth)),
          rill::reads_2d(task.b, shape(task.b, task.columns, task.depth)));
}

class Library {
 public:
  virtual ~Library() = default;

  virtual const char* name() const = 0;
  virtual rill::Context context() const = 0;
  /// The scratch that a task takes.
  virtual size_t workspace_bytes() const { return 0; }
  /// Right on any stream, capturing or not.
  virtual void submit(rill::StreamRef stream, const Task& task) = 0;
  virtual Baselines baselines(const TaskGraph&, size_t /*streams_per_priority*/) { return {}; }
};

std::unique_ptr<Library> open_library();

}  // namespace cholesky
