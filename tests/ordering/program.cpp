#include "ordering/program.hpp"

#include <algorithm>

namespace test::ordering {

Program::Program(Driver& driver, uint32_t seed)
    : driver_(driver), machine_(driver.machine), context_(driver.context), random_(~seed) {
  machine_.restart(seed);
}

void Program::step() {
  static constexpr struct {
    const char* name;
    void (Program::*take)();
    size_t weight;
  } kMenu[] = {
      {"replace stream", &Program::replace_stream, 2},
      {"share stream", &Program::share_stream, 1},
      {"record", &Program::record_event, 4},
      {"wait for event", &Program::wait_for_event, 4},
      {"wait for stream", &Program::wait_for_stream, 5},
      {"export or drop event", &Program::export_or_drop_event, 1},
      {"ask event", &Program::ask_event, 2},
      {"ask stream", &Program::ask_stream, 2},
      {"add continuation", &Program::add_continuation, 2},
      {"poll", &Program::poll, 2},
      {"synchronize context", &Program::synchronize_context, 1},
      {"replace buffer", &Program::replace_buffer, 2},
      {"temporary buffer", &Program::use_temporary_buffer, 5},
      {"take scratch", &Program::take_scratch, 8},
      {"drop scratch", &Program::drop_scratch, 6},
      {"use scratch on", &Program::use_scratch_on, 2},
      {"kernel", &Program::launch_kernel, 10},
      {"compiled kernel", &Program::launch_compiled_kernel, 2},
      {"raw kernel", &Program::launch_raw_kernel, 3},
      {"host function", &Program::call_host_function, 1},
      {"keep alive", &Program::keep_alive, 1},
      {"copy", &Program::copy, 6},
      {"copy a temporary", &Program::copy_temporary, 3},
      {"fill", &Program::fill, 1},
      {"use on host", &Program::use_on_host, 3},
      {"capture", &Program::begin_or_end_capture, 4},
      {"launch graph", &Program::launch_graph, 8},
      {"copy graph", &Program::copy_graph, 1},
      {"update or drop graph", &Program::update_or_drop_graph, 1},
      {"loop", &Program::run_loop, 3},
  };
  // Each program leaves some steps out and favours others: an even mix rarely goes deep.
  while (choices_.empty())
    for (size_t i = 0; i < std::size(kMenu); ++i)
      choices_.insert(choices_.end(), kMenu[i].weight * below(4), i);

  --steps_left_;
  const auto& chosen = kMenu[any(choices_)];
  machine_.begin_step(chosen.name);
  (log_ += "; ") += chosen.name;
  const bool sabotaged = chosen.name == sabotaged_step_;
  if (sabotaged) driver_.sabotage = fault_;
  (this->*chosen.take)();
  if (sabotaged) fault_ = std::exchange(driver_.sabotage, Sabotage::none);
}

const Program::LanePtr& Program::any_lane() {
  for (;;) {
    const LanePtr& lane = any(lanes_);
    if (!capture_ || lane->capturing || (!lane->null && one_in(3))) return lane;
  }
}

Lane* Program::any_eager_lane() {
  Lane& lane = *any(lanes_);
  return lane.capturing || (capture_ && lane.null) ? nullptr : &lane;
}

bool Program::holds_scratch(const Lane& lane) const {
  return std::ranges::any_of(memory_, [&](const MemoryPtr& memory) {
    return std::ranges::any_of(memory->users,
                               [&](auto& user) { return user.lock().get() == &lane; });
  });
}

void Program::tear_down() {
  machine_.begin_step("tear down");
  if (capture_) end_capture();
  loop_ = {};
  if (one_in(2)) lanes_.clear();
  replays_.clear();
  marks_.clear();
  std::erase_if(memory_, [](const MemoryPtr& memory) { return !memory->users.empty(); });
  context_.synchronize();
  promises_.host = promises_.everything();
  for (const MemoryPtr& memory : memory_) touch_on_host(*memory, true);
  queue_.synchronize(kPatience);
  lanes_.clear();
  memory_.clear();
  for (void* native : native_executables_) driver_.raw<&rill_backend::executable_destroy>(native);
  context_.release_capture(RILL_ALL_CAPTURES);
  machine_.drain();  // a relay stream may lag behind the work that it has waited for
  context_.trim();
  for (void* native : native_streams_) driver_.raw<&rill_backend::stream_destroy>(native);
  for (void* pointer : ordinary_) machine_.deallocate(pointer);

  // The null stream's join stream, the per-thread stream and the driver's own kernel last.
  const rill::Statistics left = context_.statistics();
  if (left.scratch.reserved || left.pinned_scratch.reserved || left.staging.reserved ||
      left.buffer_bytes || left.dropped_buffer_bytes || left.graphs || left.streams > 2 ||
      left.modules > 1)
    machine_.report("a trim leaves memory, graphs, modules or streams behind");
}

std::string Program::run() {
  rill_set_error_handler(
      [](const rill_error* error, void* self) {
        Program& program = *static_cast<Program*>(self);
        if (error->status != RILL_ERROR_RACE)
          program.machine_.report(error->message);
        else if (program.report_.empty())
          program.report_ = error->message + (". The steps" + program.log_);
      },
      this);
  try {
    const auto limit = [this](size_t tight) { return one_in(2) ? tight : SIZE_MAX; };
    context_.set_limit(rill::Limit::scratch_bytes, limit(4096 << below(3)));
    context_.set_limit(rill::Limit::pinned_scratch_bytes, limit(8192));
    context_.set_limit(rill::Limit::staging_bytes, limit(below(3) * 600'000));
    lanes_.resize(2 + below(5));
    for (LanePtr& lane : lanes_) make_lane(lane);
    for (const auto kind : {RILL_MEMORY_DEVICE, RILL_MEMORY_DEVICE, RILL_MEMORY_DEVICE,
                            RILL_MEMORY_PINNED, RILL_MEMORY_ORDINARY, RILL_MEMORY_ORDINARY})
      make_memory(memory_.emplace_back(), kind);
    while (may_step()) step();
    tear_down();
  } catch (const std::exception& error) {
    machine_.report(error.what());
  }
  rill_set_error_handler(nullptr, nullptr);
  return machine_.finding().empty() ? "" : machine_.finding() + ". The steps" + log_;
}

}  // namespace test::ordering
