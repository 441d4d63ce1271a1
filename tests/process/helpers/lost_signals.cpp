// glibc can lose a condition variable's signal among several waiters. Here every signal is lost.
#include <pthread.h>

#include "support/catch.hpp"
#include "support/rig.hpp"

using namespace test;

extern "C" [[gnu::visibility("default")]] int pthread_cond_signal(pthread_cond_t*) noexcept {
  return 0;
}

TEST_CASE("host work and large copies finish although no signal arrives") {
  const rill::Stream stream{device()};
  const Cell cell;
  const std::vector<int> values(4 << 20, 7);
  const rill::Buffer<int> buffer{stream, values.size()};
  for (int round = 1; round <= 20; ++round) {
    set(stream, cell.address(), round);
    stream.synchronize(kPatience);
    REQUIRE(cell.get() == round);
    stream.copy_blocking(buffer, values);
    REQUIRE(download(stream, buffer).back() == 7);
  }
}
