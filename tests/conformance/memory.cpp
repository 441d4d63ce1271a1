#include <array>
#include <span>

#include "support/catch.hpp"
#include "support/raw.hpp"

using namespace test;

namespace {

template <class To, class From>
constexpr bool kCopyCompiles = requires(rill::StreamRef stream) {
  stream.copy(std::declval<To>(), std::declval<From>());
};
template <class Container>
constexpr bool kUnownedCompiles = requires {
  rill::unowned(std::declval<Container>());
};

using Device = rill::Buffer<int>&;
using Vector = std::vector<int>;
static_assert(kCopyCompiles<Device, Vector&&> && kCopyCompiles<std::shared_ptr<Vector>&, Device>);
static_assert(!kCopyCompiles<Device, Vector&> && !kCopyCompiles<Device, const Vector&&>);
static_assert(!kCopyCompiles<Vector&, Device> && !kCopyCompiles<Vector&&, Device>);
static_assert(!kCopyCompiles<Device, std::span<int>&&> && !kCopyCompiles<Device, int*>);
static_assert(kUnownedCompiles<Vector&> && kUnownedCompiles<const Vector&> &&
              !kUnownedCompiles<Vector&&>);

template <class T>
void check_fill(const T& value, const T& background) {
  const rill::Stream stream{device()};
  for (const auto kind : {rill::MemoryKind::device, rill::MemoryKind::pinned}) {
    const rill::Buffer<T> buffer{device(), 50, kind};
    for (const auto& [first, count] : {std::pair{1, 1}, {1, 2}, {3, 0}, {5, 37}}) {
      stream.fill(buffer, background);
      stream.fill(buffer.subspan(first, count), value);
      std::vector<T> expected(50, background);
      std::fill_n(expected.begin() + first, count, value);
      CHECK((download(stream, buffer) == expected));
    }
  }
}

}  // namespace

TEST_CASE("a pointer's kind of memory is known") {
  const rill::Buffer<int> on_device{device(), 8}, pinned{device(), 8, rill::MemoryKind::pinned};
  int ordinary = 0;
  CHECK(device().memory_kind(on_device.data() + 3) == rill::MemoryKind::device);
  CHECK(device().memory_kind(pinned.data() + 3) == rill::MemoryKind::pinned);
  CHECK(device().memory_kind(&ordinary) == rill::MemoryKind::ordinary);
  CHECK(device().memory_kind(nullptr) == rill::MemoryKind::ordinary);
}

TEST_CASE("data goes through every kind of memory") {
  const size_t count = GENERATE(1, 1000, 700'001);
  const rill::Stream stream{device()};
  const rill::Buffer<int> a{device(), count}, b{device(), count};
  const rill::Buffer<int> p{device(), count, rill::MemoryKind::pinned},
      q{device(), count, rill::MemoryKind::pinned};
  const auto middle = std::make_shared<std::vector<int>>(count);
  std::vector<int> last(count);
  stream.copy(p, ramp(count));
  stream.copy(a, p);
  stream.copy(rill::unowned(b.data(), count), a);
  stream.copy(middle, b);
  stream.copy(a, middle);
  stream.copy(q, a);
  stream.copy(p, q);
  stream.copy(rill::unowned(last), p);
  stream.synchronize(kPatience);
  CHECK((last == ramp(count)));
  CHECK(middle.use_count() == 1);
}

TEST_CASE("a 2D copy moves only its rectangle") {
  // Small, many rows to a chunk, and rows wider than a chunk.
  const auto [width, rows] =
      GENERATE(std::pair<size_t, size_t>{3, 4}, std::pair<size_t, size_t>{1000, 700},
               std::pair<size_t, size_t>{600'000, 2});
  const rill::Stream stream{device()};
  const std::vector<int> source = ramp((width + 2) * rows);
  const rill::Buffer<int> wide{device(), (width + 5) * rows}, packed{device(), width * rows};
  std::vector<int> result((width + 1) * rows, -1), expected = result;
  for (size_t row = 0; row < rows; ++row)
    std::copy_n(&source[row * (width + 2)], width, &expected[row * (width + 1)]);

  stream.copy_2d(wide, rill::unowned(source), {width, rows, width + 5, width + 2});
  stream.copy_2d(packed, wide, {width, rows, 0, width + 5});
  stream.copy_2d_blocking(result, packed, {width, rows, width + 1}, kPatience);
  CHECK((result == expected));
}

TEST_CASE("a fill writes its pattern and nothing beside it") {
  check_fill<uint8_t>(7, 1);
  check_fill<uint16_t>(0x0102, 9);
  check_fill<float>(1.5F, 0);
  check_fill<double>(0.1, -2);
  check_fill<std::array<int, 3>>({1, 2, 3}, {0, 0, 0});
}

TEST_CASE("blocking copies and fills have landed for every other stream") {
  const rill::Stream writer{device()}, reader{device()};
  const rill::Buffer<int> buffer{device(), 1 << 20};
  for (int round = 0; round < 5; ++round) {
    writer.fill_blocking(buffer, round, kPatience);
    CHECK(download(reader, buffer.subspan(buffer.size() - 1, 1))[0] == round);
    writer.copy_blocking(buffer.subspan(0, 9), ramp(9, round), kPatience);
    CHECK(download(reader, buffer.subspan(0, 9)) == ramp(9, round));
  }
}

TEST_CASE("a bad copy is a named error and loses nothing") {
  const rill::Stream stream{device()};
  const rill::Buffer<int> small{device(), 4}, large{device(), 1 << 20};
  std::vector<int> values = ramp(5);
  CHECK_FAILS(OUT_OF_RANGE, stream.copy(small, large));
  CHECK_FAILS(OUT_OF_RANGE, stream.copy(small, std::move(values)));
  CHECK(values == ramp(5));
  CHECK_FAILS(OUT_OF_RANGE, small.subspan(2, 3));
  CHECK_FAILS(OUT_OF_RANGE, small.subspan(SIZE_MAX, 2));
  CHECK_FAILS(OUT_OF_RANGE, stream.fill(rill::unowned(large.data() + 1, 1 << 22), 0));
  CHECK_FAILS(OUT_OF_RANGE, stream.copy_2d(small, large, {2, 2, 3}));
  CHECK_FAILS(OUT_OF_RANGE, stream.copy_2d(large, large, {2, SIZE_MAX / 2, 4}));
  CHECK_FAILS(INVALID_ARGUMENT, stream.copy_2d(large, small, {2, 2, 1}));
  CHECK_FAILS(INVALID_ARGUMENT, stream.copy(large.subspan(1, 4), large.subspan(0, 4)));
  CHECK_FAILS(INVALID_ARGUMENT, stream.copy(small, rill::unowned<int>(nullptr, 1)));
  CHECK_FAILS(INVALID_ARGUMENT, stream.fill(rill::unowned(values), 0));
  stream.copy(small, ramp(4));
  CHECK(download(stream, small) == ramp(4));
}

TEST_CASE("size 0 is valid, and an impossible size is a quick error") {
  const rill::Stream stream{device()};
  const rill::Buffer<int> empty{device(), 0};
  stream.copy(empty, std::vector<int>{});
  stream.fill(empty, 1);
  CHECK(download(stream, empty).empty());

  const Gate gate;  // a trim would wait for it
  gate.hold(stream);
  CHECK_FAILS(OUT_OF_MEMORY, rill::Buffer<char>(device(), size_t{1} << 50));
  CHECK_FAILS(OUT_OF_MEMORY, rill::Buffer<double>(device(), SIZE_MAX / 4));
  CHECK_FAILS(OUT_OF_MEMORY,
              rill::Buffer<char>(device(), size_t{1} << 50, rill::MemoryKind::pinned));
  CHECK_FAILS(INVALID_ARGUMENT, rill::Buffer<char>(device(), 1, rill::MemoryKind::ordinary));
  CHECK(!stream.ready());
}

TEST_CASE("memory that only the cache holds is given up for a request that needs it") {
  SKIP_IF(on("host") || under_compute_sanitizer(), "this would fill the machine's own memory");
  device().trim(kPatience);
  const size_t most = device().available_memory() / 5 * 3;
  const rill::Stream stream{device()};
  static_cast<void>(stream.scratch(most));
  void* memory = nullptr;
  CHECK(Raw().attempt<&rill_backend::allocate>(RILL_MEMORY_DEVICE, most, &memory) != 0);  // control
  {
    const rill::Buffer<char> buffer{device(), most};
    CHECK_FAILS(OUT_OF_MEMORY, stream.scratch(most));
  }
  CHECK(stream.scratch(most).data());
  device().trim(kPatience);
}

TEST_CASE("a dropped buffer is reused, but only behind its last use") {
  device().trim(kPatience);
  const rill::Stream stream{device()};
  const Gate gate;
  int* address = nullptr;
  {
    const rill::Buffer<int> buffer{device(), 12345};
    address = buffer.data();
    gate.hold(stream);
    stream.fill(buffer, 1);
  }
  const rill::Buffer<int> early{device(), 12345};
  CHECK(early.data() != address);
  gate.open();
  stream.synchronize(kPatience);
  CHECK(!gate.timed_out());  // so the drop did not free, which would have waited
  std::vector<rill::Buffer<int>> later;
  CHECK(eventually([&] { return later.emplace_back(device(), 12345).data() == address; }));
  later.clear();
  device().synchronize(kPatience);
  CHECK(device().statistics().dropped_buffer_bytes == 0);
}
