#include "backends/host/graph.hpp"

#include <thread>
#include <utility>

namespace rill::backends::cpu {

/// Once started, it deletes itself.
class GraphLaunch final : public Launch {
 public:
  explicit GraphLaunch(std::shared_ptr<const Graph> graph)
      : graph_(std::move(graph)), steps_(graph_->nodes.size()), unfinished_(steps_.size() + 1) {}

  /// Events change as the graph is launched, not as it runs.
  void take_events(Fault& fault) {
    for (size_t i = 0; i < steps_.size(); ++i) {
      Event* event = graph_->nodes[i].event;
      if (!event) continue;
      Step& step = steps_[i];
      const base::Lock lock(event->lock);
      if (graph_->nodes[i].info.kind == RILL_NODE_WAIT) {
        step.awaited = event->point;
        continue;
      }
      if (event->timed) step.stamp = std::make_shared<std::chrono::steady_clock::time_point>();
      step.recorded = std::make_shared<Stream>(fault, false, false);
      step.recorded->begin_node();
      event->capture.reset();
      event->point = step.recorded->tail();
      event->stamp = step.stamp;
    }
  }

  void start(Fault& fault, Task& then) override {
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
    GraphLaunch* launch = nullptr;
    std::atomic<size_t> waiting{0};
    Point awaited;
    std::shared_ptr<Stream> recorded;
    std::shared_ptr<std::chrono::steady_clock::time_point> stamp;

    ~Step() { finish_record(); }  // if the launch has failed
    void finish_record() {
      if (recorded && stamp) *stamp = std::chrono::steady_clock::now();
      if (recorded) std::exchange(recorded, nullptr)->end_node();
    }

    void run() override {
      for (Step* step = this; step;) step = step->launch->execute(*step);
    }
  };

  // Returns one successor for this thread to go on with, and posts the others.
  Step* execute(Step& step) {
    const Graph::Node& node = graph_->nodes[&step - steps_.data()];
    if (!step.awaited.passed()) {  // looks again later, and leaves the thread to others meanwhile
      std::this_thread::sleep_for(std::chrono::microseconds(20));
      post(step);
      return nullptr;
    }
    if (node.sanitized && sanitized_)
      fault_->run_or_skip([&] { return node.sanitized->run(sanitized_.get(), node.work); });
    else if (node.work)
      fault_->run_or_skip(node.work);
    step.finish_record();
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
  const std::shared_ptr<base::tsan::Operation> sanitized_ = base::tsan::take_submitted();
  Fault* fault_ = nullptr;
  Task* then_ = nullptr;
  std::vector<Step> steps_;
  std::atomic<size_t> unfinished_;
};

size_t Graph::add(const Node& node, const std::vector<size_t>& after) {
  const size_t index = nodes.size();
  nodes.push_back({node.work, node.info, node.event, node.sanitized});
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
    const size_t index = add(node, node.inputs == 0 ? after : inputs[i]);
    for (const size_t output : node.outputs) inputs[output].push_back(index);
    if (node.outputs.empty()) last.push_back(index);
  }
  return last;
}

LaunchPtr prepare_launch(std::shared_ptr<const Graph> graph, Fault& fault) {
  auto launch = std::make_unique<GraphLaunch>(std::move(graph));
  launch->take_events(fault);
  return launch;
}

}  // namespace rill::backends::cpu
