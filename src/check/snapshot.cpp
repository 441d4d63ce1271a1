#include "src/check/snapshot.hpp"

#include <bit>
#include <cstring>
#include <utility>

#include "src/check/patience.hpp"
#include "src/check/sanitizer.hpp"
#include "src/support/process.hpp"

namespace rill::core::checker {
namespace {

constexpr uint32_t kThreads = 256;

/// One row of the kernel's grid. It has `count` groups, whose copies and masks start at `first`.
/// The mask before those says whether any of them is set.
struct Part {
  uint64_t address, first, count;
};
constexpr size_t kPartsPerLaunch = 32;

// Each thread takes one group. With null `masks` it saves that in `copy`. Otherwise it compares
// the two: the multiplication gathers a bit from each of four bytes.
constexpr char kKernel[] = R"(.version 6.0
.target sm_50
.address_size 64
.visible .entry rill_compare(.param .align 8 .b8 parts[768], .param .u64 copy, .param .u64 masks) {
  .reg .pred %p, %saves;
  .reg .u32 %n, %now, %old, %low, %mask;
  .reg .u64 %part, %at, %i, %first, %count, %memory, %end, %copy, %masks;
  mov.b64 %part, parts;
  mov.u32 %n, %ctaid.y;
  mad.wide.u32 %part, %n, 24, %part;
  ld.param.u64 %memory, [%part];
  ld.param.u64 %first, [%part+8];
  ld.param.u64 %count, [%part+16];
  ld.param.u64 %copy, [copy];
  ld.param.u64 %masks, [masks];
  mov.u32 %n, %tid.x;
  cvt.u64.u32 %i, %n;
  mov.u32 %n, %ctaid.x;
  mad.wide.u32 %i, %n, 256, %i;
  setp.ge.u64 %p, %i, %count;
  @%p ret;
  setp.eq.u64 %saves, %masks, 0;
  mad.lo.u64 %memory, %i, 32, %memory;
  add.u64 %end, %memory, 32;
  add.u64 %i, %i, %first;
  mad.lo.u64 %copy, %i, 32, %copy;
  mov.u32 %mask, 0;
word:
  ld.u32 %now, [%memory];
  @%saves st.u32 [%copy], %now;
  @%saves bra next;
  ld.u32 %old, [%copy];
  xor.b32 %now, %now, %old;
  and.b32 %low, %now, 0x7F7F7F7F;
  add.u32 %low, %low, 0x7F7F7F7F;
  or.b32 %now, %now, %low;
  and.b32 %now, %now, 0x80808080;
  mul.lo.u32 %now, %now, 0x00204081;
  and.b32 %now, %now, 0xF0000000;
  shr.u32 %mask, %mask, 4;
  or.b32 %mask, %mask, %now;
next:
  add.u64 %memory, %memory, 4;
  add.u64 %copy, %copy, 4;
  setp.lt.u64 %p, %memory, %end;
  @%p bra word;
  setp.eq.u32 %p, %mask, 0;
  @%p ret;
  mad.lo.u64 %at, %i, 4, %masks;
  st.u32 [%at], %mask;
  mad.lo.u64 %at, %first, 4, %masks;
  st.u32 [%at+-4], %mask;
  ret;
})";

size_t size_of(const Watched& part) { return part.bytes.end - part.bytes.begin; }
const char* data_of(const Watched& part) { return reinterpret_cast<const char*>(part.bytes.begin); }

/// Calls `visit(part, first)` for each part on the device, and returns how many groups they take.
template <class Parts, class Visit>
size_t for_each_on_device(Parts memory, Visit visit) {
  size_t groups = 0;
  for (auto& part : memory) {
    if (part.is_on_host) continue;
    visit(part, groups + 1);
    groups += 1 + Changes::groups_in(part.bytes);
  }
  return groups;
}

std::shared_ptr<const Changes> changes_between(const Watched& part, const char* before,
                                               const char* after) {
  const size_t size = size_of(part), skew = part.bytes.begin % Changes::kGroup;
  if (std::memcmp(before, after, size) == 0) return nullptr;
  std::vector<uint32_t> masks(Changes::groups_in(part.bytes));
  constexpr size_t kStretch = 256;
  for (size_t start = 0; start < size; start += kStretch) {
    const size_t end = std::min(size, start + kStretch);
    if (std::memcmp(before + start, after + start, end - start) == 0) continue;
    for (size_t i = start; i < end; ++i)
      masks[(skew + i) / Changes::kGroup] |= uint32_t{before[i] != after[i]}
                                             << (skew + i) % Changes::kGroup;
  }
  return Changes::find(part.bytes, masks);
}

}  // namespace

bool Snapshot::reserve(Room& room, rill_memory_kind kind, size_t bytes, bool may_grow) {
  if (bytes <= room.bytes) return true;
  bytes = std::bit_ceil(std::max<size_t>(bytes, 1 << 20));
  void* data = nullptr;
  if (!may_grow || bytes > context_.device.memory / 8 ||
      context_.ops.allocate(context_.native, kind, bytes, &data) != 0)
    return false;
  keep_reachable(room.data);
  room = {static_cast<char*>(data), bytes};
  if (kind == RILL_MEMORY_PINNED) std::memset(data, 0, bytes);
  return true;
}

// Without the kernel, the first half of the pinned memory takes the copy from before, and the
// second half that from after.
bool Snapshot::run_on_device(std::span<const Watched> memory, bool compares) {
  const rill_backend& ops = context_.ops;
  std::array<Part, kPartsPerLaunch> parts{};
  rill_launch launch{kernel_, {sizeof launch.shape, {0, 0, 1}, {kThreads, 1, 1}}};
  auto& grid = launch.shape.grid;
  const auto launch_parts = [&] {
    char* masks = compares ? pinned_.data : nullptr;
    void* const arguments[] = {parts.data(), &on_device_.data, &masks};
    const size_t bytes[] = {sizeof parts, sizeof(void*), sizeof(void*)};
    launch.arguments = arguments;
    launch.argument_bytes = bytes;
    launch.argument_count = std::size(bytes);
    context_.check(ops.launch(context_.native, stream_, &launch));
    grid[0] = grid[1] = 0;
  };
  const size_t groups = for_each_on_device(memory, [&](const Watched& part, size_t first) {
    if (!kernel_) {
      char* const to = pinned_.data + (compares ? pinned_.bytes / 2 : 0) + first * Changes::kGroup;
      const size_t size = size_of(part);
      const rill_copy_region region{to, data_of(part), size, 1, 1, size, size, size, size};
      return context_.check(ops.copy(context_.native, stream_, &region));
    }
    const size_t count = Changes::groups_in(part.bytes);
    parts[grid[1]++] = {part.bytes.begin / Changes::kGroup * Changes::kGroup, first, count};
    grid[0] = std::max<size_t>(grid[0], (count - 1) / kThreads + 1);
    if (grid[1] == parts.size()) launch_parts();
  });
  if (grid[1] > 0) launch_parts();
  is_late_ = groups > 0 && !poll_for(kPatience, [this] { return is_idle(); });
  return !is_late_;
}

bool Snapshot::is_idle() {
  int is_ready = 0;
  context_.check(context_.ops.stream_query(context_.native, stream_, &is_ready));
  return is_ready;
}

bool Snapshot::save(std::span<const Watched> memory, bool may_wait) {
  const rill_backend& ops = context_.ops;
  if (is_late_) {
    if (!is_idle()) return false;
    std::memset(pinned_.data, 0, pinned_.bytes);
  }
  if (const size_t groups = for_each_on_device(memory, [](const Watched&, size_t) {})) {
    if (!stream_) {
      if (!may_wait) return false;
      context_.check(ops.stream_create(context_.native, false, 0, &stream_));
      if (void* module = nullptr;
          std::string_view(context_.device.backend) == "cuda" &&
          ops.module_load(context_.native, kKernel, sizeof kKernel, &module) == 0)
        context_.check(ops.module_kernel(context_.native, module, "rill_compare", &kernel_));
    }
    if ((kernel_ && !reserve(on_device_, RILL_MEMORY_DEVICE, groups * Changes::kGroup, may_wait)) ||
        !reserve(pinned_, RILL_MEMORY_PINNED,
                 groups * (kernel_ ? sizeof(uint32_t) : 2 * Changes::kGroup), may_wait))
      return false;
  }
  on_host_.clear();
  const sanitizer::UnsanitizedReads unsanitized;
  for (const Watched& part : memory)
    if (part.is_on_host)
      on_host_.insert(on_host_.end(), data_of(part), data_of(part) + size_of(part));
  return run_on_device(memory, false);
}

bool Snapshot::compare(std::span<Watched> memory) {
  if (!run_on_device(memory, true)) return false;
  for_each_on_device(memory, [this](Watched& part, size_t first) {
    if (!kernel_) {
      const char* before = pinned_.data + first * Changes::kGroup;
      part.changes = changes_between(part, before, before + pinned_.bytes / 2);
      return;
    }
    const std::span masks(reinterpret_cast<uint32_t*>(pinned_.data) + first - 1,
                          1 + Changes::groups_in(part.bytes));
    if (masks[0] == 0) return;
    part.changes = Changes::find(part.bytes, masks.subspan(1));
    std::ranges::fill(masks, 0);
  });
  const char* before = on_host_.data();
  const sanitizer::UnsanitizedReads unsanitized;
  for (Watched& part : memory)
    if (part.is_on_host)
      part.changes =
          changes_between(part, std::exchange(before, before + size_of(part)), data_of(part));
  return true;
}

}  // namespace rill::core::checker
