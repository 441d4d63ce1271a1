#include "backends/host/graph.hpp"

#include <utility>

namespace rill::backends::cpu {

/// Once started, it deletes itself.
class Launch {
 public:
  explicit Launch(std::shared_ptr<const Graph> graph)
      : graph_(std::move(graph)), steps_(graph_->nodes.size()), unfinished_(steps_.size() + 1) {}

  void start(Fault& fault, Task& then) {
    fault_ = &fault;
    then_ = &then;
    for (size_t i = 0; i < steps_.size(); ++i) {
      steps_[i].launch = this;
      steps_[i].waiting = graph_->nodes[i].inputs;
    }
    for (size_t i = 0; i < steps_.size(); ++i)
      if (graph_->nodes[i].inputs == 0) post(steps_[i]);
    finish_one();
  }

 private:
  struct Step final : Task {
    Launch* launch = nullptr;
    std::atomic<size_t> waiting{0};

    void run() override {
      for (Step* step = this; step;) step = step->launch->execute(*step);
    }
  };

  // Returns one successor for this thread to go on with, and posts the others.
  Step* execute(Step& step) {
    const Graph::Node& node = graph_->nodes[&step - steps_.data()];
    fault_->run_or_skip(node.work);
    Step* next = nullptr;
    for (const size_t output : node.outputs) {
      if (--steps_[output].waiting > 0) continue;
      if (next) post(*next);
      next = &steps_[output];
    }
    finish_one();
    return next;
  }

  void finish_one() {
    if (--unfinished_ > 0) return;
    Task& then = *then_;
    delete this;
    post(then);
  }

  std::shared_ptr<const Graph> graph_;
  Fault* fault_ = nullptr;
  Task* then_ = nullptr;
  std::vector<Step> steps_;
  std::atomic<size_t> unfinished_;
};

size_t Graph::add(Work work, const std::vector<size_t>& after) {
  const size_t index = nodes.size();
  nodes.push_back({std::move(work)});
  for (const size_t input : after) {
    nodes[input].outputs.push_back(index);
    ++nodes[index].inputs;
  }
  return index;
}

std::vector<size_t> Graph::add(const Graph& child, const std::vector<size_t>& after) {
  if (child.nodes.empty()) return after;
  retained.insert(retained.end(), child.retained.begin(), child.retained.end());
  std::vector<std::vector<size_t>> inputs(child.nodes.size());
  std::vector<size_t> last;
  for (size_t i = 0; i < child.nodes.size(); ++i) {
    const Node& node = child.nodes[i];
    const size_t index = add(node.work, node.inputs == 0 ? after : inputs[i]);
    for (const size_t output : node.outputs) inputs[output].push_back(index);
    if (node.outputs.empty()) last.push_back(index);
  }
  return last;
}

void DeleteLaunch::operator()(Launch* launch) const noexcept { delete launch; }

LaunchPtr prepare_launch(std::shared_ptr<const Graph> graph) {
  return LaunchPtr(new Launch(std::move(graph)));
}

void run_graph(LaunchPtr launch, Fault& fault, Task& then) { launch.release()->start(fault, then); }

}  // namespace rill::backends::cpu
