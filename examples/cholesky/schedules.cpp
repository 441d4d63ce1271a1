#include "cholesky/schedules.hpp"

namespace cholesky {

Schedules::Schedules(Library& library, size_t streams_per_priority)
    : library_(library),
      main_(library.context(), "main"),
      pool_(library.context(), streams_per_priority) {}

void Schedules::reserve_workspaces() {
  const size_t count = pool_.streams().size() + 2;  // also main_'s, and room for potrf's small ones
  library_.context().reserve({.scratch_bytes = count * library_.workspace_bytes()});
}

void Schedules::one_stream(const TaskGraph& graph) {
  for (const Task& task : graph.tasks) library_.submit(main_, task);
  main_.synchronize(rill::WaitPolicy::yield);
}

void Schedules::dataflow(const TaskGraph& graph) {
  // Shared, because after a failure the remaining continuations outlive this call.
  const auto flow = std::make_shared<Dataflow>(graph);
  // This loop polls only when it has nothing to submit, so no answer should be put off.
  const rill::CompletionQueue finished(rill::Background::off, std::chrono::nanoseconds::zero());
  while (!flow->done()) {
    while (flow->any_ready()) {
      const int task = flow->take();
      const rill::StreamRef stream = stream_for(graph.tasks[task]);
      library_.submit(stream, graph.tasks[task]);
      finished.after(stream, [flow, task](const rill::Status& status) {
        status.check();
        flow->finish(task);
      });
    }
    finished.poll();
  }
}

rill::Graph Schedules::capture(const TaskGraph& graph) {
  return main_.capture([&] {
    for (const rill::StreamRef stream : pool_.streams()) stream.wait(main_);
    std::vector<rill::Event> finished;
    finished.reserve(graph.tasks.size());
    for (size_t task = 0; task < graph.tasks.size(); ++task) {
      const rill::StreamRef stream = stream_for(graph.tasks[task]);
      for (const int input : graph.inputs[task]) stream.wait(finished[input]);
      library_.submit(stream, graph.tasks[task]);
      finished.push_back(stream.record());
    }
    for (const rill::StreamRef stream : pool_.streams()) main_.wait(stream);
  });
}

void Schedules::replay(const rill::Graph& graph) {
  graph.launch(main_);
  main_.synchronize(rill::WaitPolicy::yield);
}

}  // namespace cholesky
