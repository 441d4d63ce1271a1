// Copies and fills of rectangles and boxes, snapshots, and what a copy keeps.
#include <memory_resource>
#include <random>
#include <set>

#include "support/catch.hpp"
#include "support/rig.hpp"

using namespace test;

namespace {

enum Kind { kDevice, kPinned, kOrdinary };

/// Bytes of one kind of memory, which start as `values`.
class Memory {
 public:
  Memory(rill::StreamRef stream, Kind kind, std::vector<char> values)
      : ordinary_(std::move(values)) {
    if (kind == kOrdinary) return;
    buffer_ = {device(), ordinary_.size(),
               kind == kDevice ? rill::MemoryKind::device : rill::MemoryKind::pinned};
    stream.copy_blocking(buffer_, ordinary_, kPatience);
  }
  rill::Span<char> span() { return buffer_ ? buffer_.span() : rill::unowned(ordinary_); }

 private:
  std::vector<char> ordinary_;
  rill::Buffer<char> buffer_;
};

std::vector<char> noise(std::minstd_rand& random, size_t count) {
  std::vector<char> values(count);
  for (char& value : values) value = static_cast<char>(random() >> 8);
  return values;
}

}  // namespace

TEST_CASE("a box of any shape lands where a loop would put it, between any kinds of memory") {
  const ScopedLimit limit(rill::Limit::staging_bytes, GENERATE(size_t{0}, size_t{64} << 20));
  const rill::Stream stream{device()};
  std::minstd_rand random(1);
  const auto one_of = [&](std::initializer_list<size_t> choices) {
    return std::data(choices)[random() % choices.size()];
  };
  for (int round = 0; round < 120; ++round) {
    rill::Box box{one_of({1, 3, 64, 1000}), one_of({1, 2, 7}), one_of({1, 2, 5})};
    // Some are cut into chunks: of layers, of rows, or within a row.
    if (round % 20 == 0)
      box = std::array<rill::Box, 3>{
          {{1000, 100, 7}, {1000, 300, 2}, {300'000, 2, 2}}}[round / 20 % 3];
    box.to_pitch = box.width + one_of({0, 0, 1, 16});
    box.from_pitch = box.width + one_of({0, 0, 5});
    box.to_layer_pitch = box.to_pitch * (box.rows + one_of({0, 2})) + one_of({0, 0, 3});
    box.from_layer_pitch = box.from_pitch * (box.rows + one_of({0, 1}));
    const auto to_kind = static_cast<Kind>(random() % 3),
               from_kind = static_cast<Kind>(random() % 3);
    const size_t way = random() % (from_kind == kDevice ? 3 : 4);
    CAPTURE(round, to_kind, from_kind, way, box.width, box.rows, box.layers);

    std::vector<char> expected = noise(random, box.to_layer_pitch * box.layers);
    const std::vector<char> values = noise(random, box.from_layer_pitch * box.layers);
    Memory to(stream, to_kind, expected), from(stream, from_kind, values);
    for (size_t layer = 0; layer < box.layers; ++layer)
      for (size_t row = 0; row < box.rows; ++row)
        std::copy_n(&values[layer * box.from_layer_pitch + row * box.from_pitch], box.width,
                    &expected[layer * box.to_layer_pitch + row * box.to_pitch]);

    const auto copy = [&] { stream.copy_3d(to.span(), from.span(), box, kPatience); };
    if (way == 0) copy();
    if (way == 1) stream.copy_3d_blocking(to.span(), from.span(), box, kPatience);
    // HIP's graphs cannot hold every rectangle.
    if (way == 2) on("hip") ? copy() : stream.capture(copy).launch(stream);
    if (way == 3)
      stream.copy_3d(to.span(), rill::snapshot(from.span().data(), values.size()), box, kPatience);
    REQUIRE((download(stream, to.span()) == expected));
  }
}

TEST_CASE("pitches default to no gaps, and a box that does not fit is a named error") {
  const rill::Stream stream{device()};
  const rill::Buffer<int> buffer{device(), 24};
  stream.copy_3d(buffer, ramp(24), {2, 3, 4});
  CHECK(download(stream, buffer) == ramp(24));
  stream.copy_3d(buffer, ramp(24, 100), {2, 0, 4});
  CHECK(download(stream, buffer) == ramp(24));
  CHECK_FAILS(OUT_OF_RANGE, stream.copy_3d(buffer, ramp(30), {2, 3, 5}));
  CHECK_FAILS(OUT_OF_RANGE, stream.copy_3d(buffer, ramp(24), {2, 3, SIZE_MAX}));
  CHECK_FAILS(OUT_OF_RANGE, stream.copy_3d(buffer, ramp(24), {2, 1, 2, SIZE_MAX}));
  CHECK(contains(error_of([&] {
                   stream.copy_3d(buffer, ramp(24), {2, 3, 4, 2, 2, 5});
                 }).what(),
                 "less than a layer"));
}

TEST_CASE("with no shape, a copy in C is of all its source") {
  const rill::Stream stream{device()};
  const rill::Buffer<int> buffer{device(), 5};
  const std::vector<int> values = ramp(5);
  const rill_copy_options options{.size = sizeof options, .blocking = 1};
  stream.fill(buffer, 0);
  REQUIRE(rill_stream_copy(stream.handle(), &buffer.span().handle(),
                           &rill::unowned(values).handle(), &options) == RILL_OK);
  CHECK(download(stream, buffer) == values);
}

TEST_CASE("a fill of any pattern and rectangle writes its rows and nothing else") {
  const rill::Stream stream{device()};
  std::minstd_rand random(2);
  for (const size_t bytes : {1, 2, 4, 8, 12, 16, 24, 32, 48, 64}) {
    for (int round = 0; round < 8; ++round) {
      const size_t grain = std::min<size_t>(bytes, 4) << random() % 3,
                   offset = grain * (random() % 5);
      const size_t row_bytes = bytes * (round == 0 ? 5001 : 1 + random() % 9),
                   rows = round % 2 ? 1 + random() % 300 : 1;
      const size_t pitch = row_bytes + grain * (random() % 3);
      CAPTURE(bytes, offset, row_bytes, rows, pitch);
      const std::vector<char> pattern = noise(random, bytes);
      std::vector<char> expected = noise(random, offset + rows * pitch + 32);
      Memory memory(stream, round == 3 ? kPinned : kDevice, expected);
      for (size_t i = 0; i < rows * row_bytes; ++i)
        expected[offset + i / row_bytes * pitch + i % row_bytes] = pattern[i % bytes];
      const rill::Span<char> to = memory.span().subspan(offset, rows * pitch);
      const rill_fill_shape shape{sizeof shape, row_bytes, rows, pitch};
      REQUIRE(rill_stream_fill(stream.handle(), &to.handle(), pattern.data(), bytes, &shape) ==
              RILL_OK);
      REQUIRE((download(stream, memory.span()) == expected));
    }
  }
}

TEST_CASE("a fill of doubles is one operation, in one dimension or two") {
  const rill::Stream stream{device()};
  const rill::Buffer<double> buffer{device(), 6};
  const auto fill = [&] {
    stream.fill(buffer, 1.5);
    stream.fill_2d(buffer.subspan(1, 5), -2.25, {2, 2, 3});
  };
  fill();
  CHECK(download(stream, buffer) == std::vector{1.5, -2.25, -2.25, 1.5, -2.25, -2.25});
  CHECK_FAILS(OUT_OF_RANGE, stream.fill_2d(buffer, 0, {2, 3, 3}));
  CHECK_FAILS(INVALID_ARGUMENT, stream.fill_2d(buffer, 0, {3, 2, 2}));
  SKIP_IF(on("hip"), "HIP has no fill of its own for doubles, so rill doubles with copies");
  CHECK(stream.capture(fill).node_count() == 2);
}

TEST_CASE("a snapshot has been read when the call returns, however busy the stream is") {
  const size_t count = GENERATE(size_t{3}, size_t{5} << 19);
  const ScopedLimit limit(rill::Limit::staging_bytes, GENERATE(size_t{0}, size_t{64} << 20));
  SKIP_IF(on("hip") && count > 3 && driver_is("5."), "so many chunks do not fit in the queue");
  const rill::Stream stream{device()};
  const rill::Buffer<int> buffer{device(), count}, control{device(), 3};
  std::vector<int> values = ramp(count);
  const Gate gate;
  gate.hold(stream);
  stream.copy(buffer, rill::snapshot(values), kPatience);
  stream.copy(control, rill::unowned(values.data(), 3), kPatience);
  std::fill(values.begin(), values.end(), 0);
  gate.open();
  CHECK((download(stream, buffer) == ramp(count)));
  CHECK(download(stream, control) == std::vector<int>(3, 0));
  CHECK(!gate.timed_out());
  CHECK_FAILS(INVALID_ARGUMENT, stream.copy(control, rill::snapshot(buffer.data(), 3)));
}

TEST_CASE("with no options, a copy in C is done with pageable memory when it returns") {
  const rill::Stream stream{device()};
  const rill::Buffer<int> buffer{device(), 5};
  std::vector<int> values = ramp(5);
  const auto copy = [&](rill::Span<int> to, rill::Span<int> from) {
    REQUIRE(rill_stream_copy(stream.handle(), &to.handle(), &from.handle(), nullptr) == RILL_OK);
  };
  const Gate brief(device(), 30ms);
  brief.hold(stream);
  copy(buffer, rill::unowned(values));
  std::ranges::fill(values, 0);
  copy(rill::unowned(values), buffer);
  CHECK(values == ramp(5));
}

TEST_CASE("a snapshot waits for the queued copies and fills that write its source, and no others",
          "[own-queues]") {
  const rill::Stream writer{device()}, reader{device()};
  const rill::Buffer<int> source{device(), 4}, target{device(), 4},
      pinned{device(), 8, rill::MemoryKind::pinned};
  std::vector<int> pageable(8);
  const int way = GENERATE(0, 1, 2);
  SKIP_IF(way == 2 && on("hip"), "most of HIP's runtimes block in a fill of pinned memory");
  const rill::Span<int> host = way == 0 ? rill::unowned(pageable) : pinned.span();
  std::fill_n(host.data(), 8, 0);
  writer.fill_blocking(source, 7);
  const Gate gate;
  gate.hold(writer);
  way == 2 ? writer.fill(host.subspan(0, 4), 7) : writer.copy(host.subspan(0, 4), source);
  reader.copy(target, rill::snapshot(host.data() + 4, 4), kPatience);
  CHECK_FAILS(TIMEOUT, reader.copy(target, rill::snapshot(host.data() + 2, 4), 20ms));
  gate.open();
  reader.copy(target, rill::snapshot(host.data() + 2, 4), kPatience);
  CHECK(download(reader, target) == std::vector{7, 7, 0, 0});
}

TEST_CASE("a snapshot waits for a graph's launch that writes its source", "[own-queues]") {
  const rill::Stream writer{device()}, reader{device()};
  const rill::Buffer<int> source{device(), 4}, target{device(), 4},
      pinned{device(), 8, rill::MemoryKind::pinned};
  std::vector<int> pageable(8);
  const rill::Span<int> host = GENERATE(false, true) ? rill::unowned(pageable) : pinned.span();
  writer.fill_blocking(source, 7);
  rill::Graph graph = writer.capture([&] { writer.copy(host.subspan(0, 4), source); });
  const int way = GENERATE(0, 1, 2);
  if (way == 1) graph = graph.clone();
  if (way == 2) graph = writer.capture([&] { graph.launch(writer); });
  graph.launch(writer);  // which instantiates it
  writer.synchronize(kPatience);
  std::fill_n(host.data(), 8, 0);
  const Gate gate;
  gate.hold(writer);
  graph.launch(writer);
  reader.copy(target, rill::snapshot(host.data() + 4, 4), kPatience);
  CHECK_FAILS(TIMEOUT, reader.copy(target, rill::snapshot(host.data() + 2, 4), 20ms));
  gate.open();
  reader.copy(target, rill::snapshot(host.data() + 2, 4), kPatience);
  CHECK(download(reader, target) == std::vector{7, 7, 0, 0});
  writer.synchronize(kPatience);
}

TEST_CASE("two views of one array are refused exactly if they share a byte") {
  const rill::Stream stream{device()};
  const rill::Buffer<int> buffer{device(), 120};
  std::minstd_rand random(1);
  for (int round = 0; round < 300; ++round) {
    const size_t width = 1 + random() % 3, rows = 1 + random() % 3, layers = 1 + random() % 2;
    size_t start[2], pitch[2], layer_pitch[2];
    std::set<size_t> touched;
    for (const int side : {0, 1}) {
      start[side] = random() % 24;
      pitch[side] = width + random() % 6;
      layer_pitch[side] = pitch[side] * (rows + random() % 2);
      for (size_t i = 0; i < width * rows * layers; ++i)
        touched.insert(start[side] + i % width + i / width % rows * pitch[side] +
                       i / width / rows * layer_pitch[side]);
    }
    const rill_status status = status_of([&] {
      stream.copy_3d(buffer.subspan(start[0], 90), buffer.subspan(start[1], 90),
                     {width, rows, layers, pitch[0], pitch[1], layer_pitch[0], layer_pitch[1]});
    });
    const bool overlap = touched.size() < 2 * width * rows * layers;
    REQUIRE(status == (overlap ? RILL_ERROR_INVALID_ARGUMENT : RILL_OK));
  }
  stream.synchronize(kPatience);
}

TEST_CASE("a captured snapshot gives every replay the bytes of the capture") {
  const rill::Stream stream{device()};
  const rill::Buffer<int> buffer{device(), 100};
  const rill::Graph graph = stream.capture([&] { stream.copy(buffer, rill::snapshot(ramp(100))); });
  for (int replay = 0; replay < 2; ++replay) {
    stream.copy(buffer, rill::snapshot(ramp(100, 7)));
    graph.launch(stream);
    CHECK(download(stream, buffer) == ramp(100));
  }
}

TEST_CASE("a moved vector's storage goes back to its own allocator") {
  struct Counting : std::pmr::memory_resource {
    void* do_allocate(size_t bytes, size_t) override { return ++live, operator new(bytes); }
    void do_deallocate(void* block, size_t, size_t) override { --live, operator delete(block); }
    bool do_is_equal(const memory_resource& other) const noexcept override {
      return this == &other;
    }
    std::atomic<int> live = 0;
  } resource;
  const rill::Stream stream{device()};
  const rill::Buffer<int> buffer{device(), 4};
  stream.copy(buffer, std::pmr::vector<int>(4, 7, &resource));
  CHECK(download(stream, buffer) == std::vector<int>(4, 7));
  CHECK(resource.live == 0);

  std::pmr::vector<int> too_long(5, 8, &resource);
  CHECK_FAILS(OUT_OF_RANGE, stream.copy(buffer, std::move(too_long)));
  CHECK(too_long == std::pmr::vector<int>(5, 8));  // NOLINT(bugprone-use-after-move)
  CHECK(resource.live == 1);
}
