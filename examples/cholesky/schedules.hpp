// Ways to run the tasks on rill's streams.
#pragma once

#include "cholesky/library.hpp"

namespace cholesky {

class Schedules {
 public:
  Schedules(Library& library, size_t streams_per_priority);

  /// Sets a workspace aside for each stream, for the two eager schedules. Without that rill saves
  /// memory by passing a few among the streams, and has to ask the driver which are free.
  void reserve_workspaces();

  /// Every task in turn on one stream. Blocks until they have finished.
  void one_stream(const TaskGraph& graph);
  /// The host submits a task to the pool when continuations have reported all its inputs, as
  /// DLA-Future does. Blocks likewise.
  void dataflow(const TaskGraph& graph);
  /// The tasks over the pool, ordered on the device by events. The graph owns its workspaces.
  rill::Graph capture(const TaskGraph& graph);
  /// Blocks likewise.
  void replay(const rill::Graph& graph);

 private:
  rill::StreamRef stream_for(const Task& task) {
    return pool_.next(task.urgent ? rill::Priority::high : rill::Priority::normal);
  }

  Library& library_;
  rill::Stream main_;
  rill::StreamPool pool_;
};

}  // namespace cholesky
