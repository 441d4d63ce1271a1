#include "src/work/copy_workers.hpp"

#include <unistd.h>
#ifdef __x86_64__
#include <immintrin.h>
#endif

#include <cstring>
#include <utility>

#include "base/settings.hpp"

namespace rill::core {
namespace {

/// What one thread takes at a time.
constexpr size_t kPiece = 256 << 10;
/// A smaller copy is over before sleeping threads could help, and waking them costs processor time.
constexpr size_t kLeastShared = 4 << 20;

#ifdef __x86_64__
/// Writes around the cache, which spares reading the destination first. memcpy does that only for
/// sizes far beyond a chunk's.
[[gnu::target("avx2")]] void copy_uncached(char* to, const char* from, size_t bytes) {
  constexpr size_t kLine = 64, kAhead = 4096;  // the processor's own prefetching stops at each page
  if (bytes >= kAhead) {
    const size_t head = -reinterpret_cast<uintptr_t>(to) % kLine;
    std::memcpy(to, from, head);
    for (to += head, from += head, bytes -= head; bytes >= kLine;
         to += kLine, from += kLine, bytes -= kLine) {
      __builtin_prefetch(from + kAhead, 0, 2);
      const auto* source = reinterpret_cast<const __m256i*>(from);
      const __m256i first = _mm256_loadu_si256(source), second = _mm256_loadu_si256(source + 1);
      _mm256_stream_si256(reinterpret_cast<__m256i*>(to), first);
      _mm256_stream_si256(reinterpret_cast<__m256i*>(to) + 1, second);
    }
    _mm_sfence();
  }
  std::memcpy(to, from, bytes);
}
#endif

void copy_cached(char* to, const char* from, size_t bytes) { std::memcpy(to, from, bytes); }

/// What would not stay in one core's cache is better written around it. But the program may want a
/// small download from there, and the device reads slots that many cores fill faster from theirs.
Transfer::CopyBytes copy_function([[maybe_unused]] Route route, [[maybe_unused]] size_t bytes,
                                  [[maybe_unused]] bool parallel) {
#ifdef __x86_64__
  const bool uncached = route == Route::upload ? bytes > 1 << 20 && !parallel : bytes > 4 << 20;
  if (uncached && __builtin_cpu_supports("avx2")) return copy_uncached;
#endif
  return copy_cached;
}

}  // namespace

// The process may have been pinned since the context was opened.
unsigned helpers_for(const Context& context, size_t bytes) {
  if (bytes < kLeastShared) return 0;
  return std::min<unsigned>(context.copy_threads, base::usable_cpus(getpid())) - 1;
}

unsigned default_copy_threads() {
  return base::number_setting("RILL_COPY_THREADS", std::min(8U, base::usable_cpus()), 1,
                              kMostCopyThreads);
}

Transfer::Transfer(const Context& context, Route route, size_t bytes, base::CallGate& gate)
    : helpers_(helpers_for(context, bytes)),
      copy_bytes_(copy_function(route, bytes, is_parallel())),
      gate_(gate) {
  if (is_parallel()) prepare();
}

void Transfer::start(const Volume& chunk, bool last) noexcept {
  chunk_ = chunk;
  bytes_ = bytes_of(chunk);
  taken_ = 0;
  const unsigned helpers = std::min<size_t>(helpers_, (bytes_ - 1) / kPiece);
  offered_ = helpers > 0;
  offer(helpers, Wake::kInTurn);  // waking them all here would hold up the stream
  expect_more(offered_ && !last);
}

void Transfer::finish() noexcept {
  work();
  if (std::exchange(offered_, false)) withdraw();
}

void Transfer::stop() noexcept {
  expect_more(false);
  finish();
}

void Transfer::work() noexcept {
  if (taken_ >= bytes_) return;
  gate_.pass([this] {
    for (size_t at = 0; !gate_.closed() && (at = taken_.fetch_add(kPiece)) < bytes_;)
      copy_piece(at);
  });
}

void Transfer::copy_piece(size_t at) const noexcept {
  size_t column = at % chunk_.row_bytes, row = at / chunk_.row_bytes % chunk_.rows;
  size_t layer = at / chunk_.row_bytes / chunk_.rows;
  for (size_t left = std::min(kPiece, bytes_ - at); left > 0; column = 0) {
    const size_t bytes = std::min(left, chunk_.row_bytes - column);
    char* to = static_cast<char*>(chunk_.to) + layer * chunk_.to_layer_pitch +
               row * chunk_.to_pitch + column;
    const char* from = static_cast<const char*>(chunk_.from) + layer * chunk_.from_layer_pitch +
                       row * chunk_.from_pitch + column;
    copy_bytes_(to, from, bytes);
    left -= bytes;
    if (++row == chunk_.rows) {
      row = 0;
      ++layer;
    }
  }
}

}  // namespace rill::core
