#include "ordering/machine.hpp"

#include <sys/mman.h>

#include <span>
#include <stdexcept>
#include <utility>

#include "ordering/host_side.hpp"

namespace test::ordering {
namespace {

constexpr size_t kSpace = size_t{4} << 30;
constexpr unsigned kMostPatience = 48;

Machine* only_machine = nullptr;

bool observe_copy(void* to, const void* from, size_t bytes) {
  Machine& machine = *only_machine;
  if (!machine.contains(to) && !machine.contains(from)) return false;
  if (machine.contains(from)) machine.touch({from, bytes, false});
  if (machine.contains(to)) machine.touch({to, bytes, true});
  return true;
}

}  // namespace

Machine::Machine()
    : space_(static_cast<char*>(mmap(nullptr, kSpace,
                                     kernels_capture_addresses ? PROT_READ | PROT_WRITE : PROT_NONE,
                                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0))) {
  if (space_ == MAP_FAILED) throw std::runtime_error("cannot reserve 4 GiB of addresses");
  restart(0);
  only_machine = this;
  simulate_host(observe_copy);
}

Machine::~Machine() {
  simulate_host(nullptr);
  munmap(space_, kSpace);
}

void Machine::restart(uint32_t seed) {
  drain();
  races_.forget();
  finding_.clear();
  origin_ = {};
  if (allocations_.empty()) used_ = 0;
  random_.seed(seed);
  eagerness_ = seed == 0 || one_in(2) ? 0 : 2 + random_() % 30;
  patience_ = seed == 0 || one_in(3) ? kMostPatience : random_() % 12;
  refusals_ = 0;
}

void Machine::report(const std::string& finding) {
  if (finding_.empty())
    finding_ =
        finding + ", found in step " + std::to_string(origin_.step) + " (" + origin_.name + ")";
}

// ---- Memory

// Addresses are not reused within a program, so a use after a free always shows.
void* Machine::allocate(rill_memory_kind kind, size_t bytes) {
  const size_t padded = (bytes + 511) / 256 * 256;
  if (padded > kSpace - used_) return nullptr;
  char* pointer = space_ + std::exchange(used_, used_ + padded);
  allocations_[pointer] = {kind, 0, bytes};
  return pointer;
}

void Machine::deallocate(void* pointer) {
  if (allocations_.erase(static_cast<char*>(pointer)) == 0) report("a free of no allocation");
}

rill_pointer_info Machine::describe(const void* pointer) const {
  const auto* address = static_cast<const char*>(pointer);
  const auto below = allocations_.lower_bound(address);
  if (below == allocations_.end() || address >= below->first + below->second.remaining)
    return {RILL_MEMORY_ORDINARY};
  return {below->second.kind, 0, below->second.remaining - (address - below->first)};
}

bool Machine::contains(const void* pointer) const {
  return reinterpret_cast<uintptr_t>(pointer) - reinterpret_cast<uintptr_t>(space_) < kSpace;
}

void Machine::touch(const Access& access) {
  const Origin origin = running_ ? running_->origin : origin_;
  ++accesses;
  history = history * 1000003 + origin.step + (static_cast<const char*>(access.begin) - space_);
  if (describe(access.begin).remaining < access.bytes)
    report("step " + std::to_string(origin.step) + " uses memory that is not allocated");
  if (const auto race = races_.add(access, running_ ? running_->clock : host_, origin))
    report(*race);
}

// ---- Work

OperationPtr Machine::submit(Work work, std::vector<OperationPtr> after) {
  std::erase(after, nullptr);
  if (one_in(eagerness_)) finish_any();
  refusals_ = 0;
  return pending_.emplace_back(
      std::make_shared<Operation>(Operation{std::move(work), std::move(after), host_, origin_}));
}

void Machine::finish(Operation& operation) {
  if (std::exchange(operation.done, true)) return;
  for (const OperationPtr& earlier : std::exchange(operation.after, {})) {
    finish(*earlier);
    operation.clock.join(earlier->clock);
  }
  const Work work = std::exchange(operation.work, {});
  running_ = &operation;
  for (const Access& access : work.accesses) {
    touch(access);
    if (work.changes_bytes && access.writes)
      for (char& byte :
           std::span(static_cast<char*>(const_cast<void*>(access.begin)), access.bytes))
        ++byte;
  }
  if (work.function) work.function(work.user);
  running_ = nullptr;
  finished_.join(operation.clock);
}

void Machine::finish_any() {
  std::erase_if(pending_, [](const OperationPtr& operation) { return operation->done; });
  if (!pending_.empty()) finish(*pending_[random_() % pending_.size()]);
}

bool Machine::query(const OperationPtr& operation) {
  const bool stuck = ++refusals_ > patience_;
  if (stuck) refusals_ = 0;
  if (stuck && operation && !operation->done)
    finish(*operation);
  else if (stuck || one_in(eagerness_))
    finish_any();
  if (!operation) return true;
  if (operation->done) host_.join(operation->clock);
  return operation->done;
}

bool Machine::known_to_be_over(const OperationPtr& operation) {
  if (operation) finish(*operation);
  return !operation || host_.covers(operation->clock);
}

void Machine::drain() {
  for (const OperationPtr& operation : std::exchange(pending_, {})) finish(*operation);
  host_.join(finished_);
}

}  // namespace test::ordering
