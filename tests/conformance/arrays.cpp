// Copies and fills of arrays with any strides.
#include <random>

#include "support/catch.hpp"
#include "support/rig.hpp"

using namespace test;

namespace {

constexpr int kSide = 6, kCells = kSide * kSide * kSide;

/// Part of a cube of ints: its axes in any order, each with any step in either direction.
struct Section {
  Section(std::mt19937& random, const std::array<int, 3>& sizes) {
    std::array<int, 3> strides{kSide * kSide, kSide, 1};
    if (random() % 3 == 0) std::ranges::shuffle(strides, random);
    for (int axis = 0; axis < 3; ++axis) {
      const int last = sizes[axis] - 1;
      int step = 1 + static_cast<int>(random() % ((kSide - 1) / std::max(last, 1)));
      int start = static_cast<int>(random() % (kSide - step * last));
      if (random() % 5 == 0) start += std::exchange(step, -step) * last;
      first += start * strides[axis];
      axes[axis] = {static_cast<size_t>(sizes[axis]), ptrdiff_t{4} * step * strides[axis]};
    }
  }

  rill_array in(int* cube) const { return {{cube + first, sizeof(int)}, axes.data(), 3}; }

  std::vector<ptrdiff_t> indices() const {
    std::vector<ptrdiff_t> all{first};
    for (const auto& [size, stride] : axes)
      for (const ptrdiff_t outer : std::exchange(all, {}))
        for (ptrdiff_t i = 0; i < static_cast<ptrdiff_t>(size); ++i)
          all.push_back(outer + i * stride / 4);
    return all;
  }

  int first = 0;
  std::array<rill_axis, 3> axes{};
};

}  // namespace

TEST_CASE("random sections are copied and filled in order, also within one array") {
  const auto access = GENERATE(RILL_HOST_DEFAULT, RILL_HOST_IN_ORDER);
  const rill::Stream stream{device()};
  const rill::Buffer<int> on_device{stream, kCells},
      pinned{stream, kCells, rill::MemoryKind::pinned};
  std::vector<int> pageable = ramp(kCells, 2000);
  int* const cubes[] = {on_device.data(), pinned.data(), pageable.data()};
  std::vector<int> models[] = {ramp(kCells), ramp(kCells, 1000), pageable};
  stream.copy_blocking(on_device, models[0]);
  stream.copy_blocking(pinned, models[1]);
  std::mt19937 random(1);
  for (int round = 0; round < (on("hip") ? 25 : 300); ++round) {
    std::array<int, 3> sizes{};
    for (int& size : sizes) size = 1 + static_cast<int>(random() % (on("hip") ? 3 : kSide));
    const Section to(random, sizes);
    if (random() % 4 == 0) std::ranges::shuffle(sizes, random);
    const Section from(random, sizes);
    const size_t target = random() % 3, source = random() % 3;
    const rill_array written = to.in(cubes[target]), read = from.in(cubes[source]);
    const std::vector<int> before = models[source];
    const bool is_fill = target != 2 && random() % 6 == 0;
    const rill_copy_options options{sizeof options, random() % 4 == 0, access};
    REQUIRE((is_fill
                 ? rill_stream_fill_array(stream.handle(), &written, &round)
                 : rill_stream_copy_array(stream.handle(), &written, &read, &options)) == RILL_OK);
    const auto places = to.indices(), origins = from.indices();
    for (size_t i = 0; i < places.size(); ++i)
      models[target][places[i]] = is_fill ? round : before[origins[i]];
    if (target == 2 && (options.blocking || access == RILL_HOST_DEFAULT))
      REQUIRE(pageable == models[2]);
  }
  CHECK(download(stream, on_device) == models[0]);
  CHECK(download(stream, pinned) == models[1]);
  CHECK(pageable == models[2]);
}

TEST_CASE("a reversed array of the host's takes one copy, which a graph makes in each replay") {
  const rill::Stream stream{device()};
  const rill::Buffer<int> buffer{stream, 1000};
  std::vector<int> given(1000), taken(1000);
  const rill_axis forwards{1000, 4}, backwards{1000, -4};
  const rill_array middle{{buffer.data(), 4}, &forwards, 1},
      from{{&given.back(), 4}, &backwards, 1}, to{{&taken.back(), 4}, &backwards, 1};
  const rill::Graph graph = stream.capture([&] {
    REQUIRE(rill_stream_copy_array(stream.handle(), &middle, &from, nullptr) == RILL_OK);
    REQUIRE(rill_stream_copy_array(stream.handle(), &to, &middle, nullptr) == RILL_OK);
  });
  CHECK(graph.node_count() < 10);
  for (const int first : {1, 5000}) {
    std::ranges::copy(ramp(1000, first), given.begin());
    graph.launch(stream);
    CHECK(download(stream, buffer).front() == first + 999);
    CHECK(taken == given);
  }
}

TEST_CASE("arrays that do not fit each other, or any memory, are refused") {
  const rill::Stream stream{device()};
  const rill::Buffer<int> buffer{stream, 8};
  const auto copy = [&](rill_axis to, size_t element_bytes, rill_axis from) {
    const rill_array target{{buffer.data(), element_bytes}, &to, 1},
        source{{buffer.data() + 4, 4}, &from, 1};
    return rill_stream_copy_array(stream.handle(), &target, &source, nullptr);
  };
  CHECK(copy({0, 4}, 4, {0, 4}) == RILL_OK);
  CHECK(copy({3, 4}, 4, {4, 4}) == RILL_ERROR_OUT_OF_RANGE);
  CHECK(copy({2, 8}, 8, {2, 4}) == RILL_ERROR_INVALID_ARGUMENT);
  CHECK(copy({2, 4}, 0, {2, 4}) == RILL_ERROR_INVALID_ARGUMENT);
  CHECK(copy({SIZE_MAX / 2, 4}, 4, {SIZE_MAX / 2, 4}) == RILL_ERROR_OUT_OF_RANGE);
  CHECK(copy({2, 4}, 4, {2, 400}) == RILL_ERROR_OUT_OF_RANGE);
  CHECK(contains(rill_last_error()->message, "source"));
}
