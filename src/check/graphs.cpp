// A graph's launch runs its captured accesses, in the order of its edges.
#include "src/check/sanitizer.hpp"
#include "src/check/state.hpp"

namespace rill::core::checker {
namespace {

/// Puts the operations of a plan behind a clock, on lanes of their own.
class Instance {
 public:
  explicit Instance(Clock start) : start_(std::move(start)), end_(start_) {}
  ~Instance() {
    for (const auto& [captured, before] : lanes_) before.lane->has_owner = false;
  }
  Instance(const Instance&) = delete;
  Instance& operator=(const Instance&) = delete;

  Epoch epoch_of(const Epoch& captured) {
    Epoch& before = lanes_[captured.lane.get()];
    if (!before.lane) {
      before.lane = start_.take_lane();
      before.tick = std::exchange(before.lane->end, before.lane->end + captured.lane->end);
      end_.add({before.lane, before.lane->end});
    }
    const auto step = steps_.find(captured.step.get());
    return {before.lane, before.tick + captured.tick,
            step != steps_.end() ? step->second : nullptr};
  }

  /// Gives the node's step a counterpart, which follows `before`. `launch` is null in a capture.
  Epoch add_step(const Plan::Node& node, const Clock& before, Step* launch) {
    Epoch epoch = epoch_of(node.epoch);
    if (!node.epoch.step) return epoch;
    steps_[node.epoch.step.get()] = epoch.step =
        sanitizer::instance_of(*node.epoch.step, *epoch.lane, before, launch);
    end_.add({epoch.lane, epoch.lane->end, epoch.step});
    return epoch;
  }

  /// Call it for the nodes in their order.
  Clock clock_of(const Plan::Node& node) {
    Clock clock = start_;
    for (const Epoch& captured : node.clock.epochs()) clock.add(epoch_of(captured));
    for (const auto& [wait, awaited] : external_)
      if (node.clock.covers(wait)) clock.join(awaited);
    return clock;
  }

  /// The nodes behind `wait` follow `awaited` too.
  void add_external(const Epoch& wait, const Clock& awaited) {
    external_.emplace_back(wait, awaited);
    end_.join(awaited);
  }

  const Clock& end() const { return end_; }

 private:
  const Clock start_;
  Clock end_;
  std::unordered_map<const Lane*, Epoch> lanes_;
  std::unordered_map<const Step*, std::shared_ptr<Step>> steps_;
  std::vector<std::pair<Epoch, Clock>> external_;
};

void nest(const Plan& child, OpenCapture& parent, Clock& clock) {
  for (const auto& order : child.orders) clock.join(parent.nested[order.get()]);
  Instance instance(clock);
  for (const Plan::Node& node : child.nodes) {
    Plan::Node& copy = parent.plan.nodes.emplace_back(node);
    copy.clock = instance.clock_of(node);
    copy.epoch = instance.add_step(node, copy.clock, nullptr);
    copy.handle = {};
  }
  clock = instance.end();
  for (const auto& order : child.orders) parent.nested[order.get()] = clock;
  parent.plan.kernels += child.kernels;
  parent.plan.unseen_operations += child.unseen_operations;
  parent.plan.orders.insert(child.orders.begin(), child.orders.end());
  parent.plan.launches.insert(child.launches.begin(), child.launches.end());
}

/// With a `step`, which is that of the launch, it makes the nodes' steps. With a `launch` it runs
/// their accesses.
void run(const Locked& state, GraphState& graph, const Plan& plan, Step* step,
         const std::shared_ptr<const Operation>& launch, Clock& clock) {
  clock.join(graph.latest_launch);
  for (const auto& order : plan.orders) clock.join(*order);
  Instance instance(clock);
  for (const Plan::Node& node : plan.nodes) {
    if (node.awaited) instance.add_external(node.epoch, latest_record(state, *node.awaited));
    const Clock before = instance.clock_of(node);
    if (node.recorded) {
      node.recorded->clock = before;
      node.recorded->capture = 0;
    }
    if (step) sanitizer::note_transfer(state, instance.add_step(node, before, step).step);
    if (!launch) continue;
    for (const Access& access : node.accesses)
      run_access(state, access, {node.operation, launch}, before, instance.epoch_of(node.epoch));
  }
  clock.join(instance.end());
  graph.latest_launch = clock;
  for (const auto& order : plan.orders) *order = clock;
  for (const auto& launches : plan.launches) launches->join(clock);
}

}  // namespace

std::shared_ptr<OpenCapture> open_capture_of(Stream& stream) {
  // Not by asking the driver, which may refuse if the capture has been invalidated.
  const std::shared_ptr<Capture> capture = stream.context.captures->capture_of(resolve(stream));
  const Locked state;
  const auto known = state->captures.find(capture ? capture->id : 0);
  return known != state->captures.end() ? known->second : nullptr;
}

void captured(const Graph& graph, const std::shared_ptr<OpenCapture>& capture) {
  const Locked state;
  state->graphs[&graph] = {std::make_shared<Plan>(capture ? std::move(capture->plan) : Plan())};
  std::erase_if(state->captures, [&](const auto& entry) { return entry.second == capture; });
}

void adopted(const Graph& graph, const Context& context) {
  const Locked state;
  state->graphs[&graph] = {std::make_shared<Plan>(
      Plan{.unseen_operations = 1, .orders = {state->devices[&context].native_graph_order}})};
}

void copied(const Graph& graph, const Graph& source) {
  const Locked state;
  std::shared_ptr<const Plan> plan = state->graphs.at(&source).plan;
  // The program has edited the native graph, in ways that rill cannot see.
  if (&graph == &source)
    plan = std::make_shared<Plan>(Plan{{}, 0, 1, plan->orders, plan->launches});
  state->graphs[&graph].plan = std::move(plan);
}

void launch(const Graph& graph, Stream& stream, const std::function<void()>& submit) {
  std::optional<Target> target;
  std::shared_ptr<const Plan> plan;
  std::shared_ptr<Step> step;
  update([&] {
    target.emplace(stream);
    const Locked state;
    GraphState& known = state->graphs.at(&graph);
    plan = known.plan;
    if (!base::tsan::is_active() || target->capture) return;
    const Turn turn(state, *target);
    step = sanitizer::make_launch();
    run(state, known, *plan, step.get(), nullptr, turn.clock);
  });
  const sanitizer::Submitted submitted(step);
  if (!plan || (!target->capture && !finds_races())) return submit();
  Plan seen;
  target->capture ? submit() : static_cast<void>(seen = run_kernels(*target, *plan, submit));
  observe([&] {
    if (target->is_in_foreign_capture()) return submit_unseen(*target);
    const auto launch = target->operation("a graph");
    const Locked state;
    const Turn turn(state, *target);
    turn.capture ? nest(*plan, *turn.capture, turn.clock)
                 : run(state, state->graphs.at(&graph), seen, nullptr, launch, turn.clock);
  });
}

void took_handle(Stream& stream, const rill_launch_handle& handle) {
  const Target target(stream);
  const Locked state;
  OpenCapture* capture = capture_of(state, target);
  if (capture && capture->latest_launch < capture->plan.nodes.size())
    capture->plan.nodes[capture->latest_launch].handle = handle;
}

// The launch's declaration no longer holds, so what it was given is watched instead.
void patched(const Graph& graph, const rill_launch_handle& handle, size_t argument,
             const void* value, size_t bytes) {
  const auto is_it = [&](const Plan::Node& node) {
    return node.handle.capture_id == handle.capture_id && node.handle.index == handle.index;
  };
  const auto is_outdated = [&](const Access& access) {
    return access.argument == argument || access.argument == Access::kDeclared;
  };
  const Locked state;
  std::shared_ptr<const Plan>& plan = state->graphs.at(&graph).plan;
  const auto node = std::ranges::find_if(plan->nodes, is_it);
  Accesses given;
  add_given(state, given, argument, value, bytes);
  if (node == plan->nodes.end() ||
      (given.empty() && std::ranges::none_of(node->accesses, is_outdated)))
    return;
  const auto changed = std::make_shared<Plan>(*plan);
  Accesses& accesses = changed->nodes[node - plan->nodes.begin()].accesses;
  std::erase_if(accesses, is_outdated);
  for (Access& access : accesses) {
    access.mode = RILL_ACCESS_READ;
    access.is_watched = true;
  }
  for (const Access& access : given) accesses.emplace_back(access).allocation->is_in_graph = true;
  plan = changed;
}

void destroying(const Graph& graph) { Locked()->graphs.erase(&graph); }

}  // namespace rill::core::checker
