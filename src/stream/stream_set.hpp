// All the streams of a context, and the ways to make one.
#pragma once

#include <vector>

#include "src/stream/stream.hpp"

namespace rill::core {

struct CloseStream {
  void operator()(Stream* stream) const noexcept { stream->close(); }
};
/// What a program's handle is.
using StreamHandle = std::unique_ptr<Stream, CloseStream>;

class StreamSet {
 public:
  StreamSet(Context& context, ObserverFactory observe);

  StreamHandle create(const rill_stream_options& options);
  /// The two special handles give the context's own objects, which must not be closed.
  Stream& wrap(void* native, Stream::Ownership ownership, const rill_stream_options& options);
  /// A private stream for rill's own short use.
  StreamHandle create_helper();

  Stream& null() { return null_; }
  Stream& per_thread() { return per_thread_; }
  /// What `per_thread` stands for on the calling thread.
  Stream& this_threads();

  std::vector<StreamPtr> snapshot();
  /// The streams that may have unfinished work, at no cost for the others. A stream is listed by
  /// its next submission, and stays until this finds it idle. One with hidden work always stays.
  std::vector<StreamPtr> busy();
  void list_as_busy(Stream& stream) noexcept;
  size_t size();
  void remove(Stream& stream) noexcept;
  /// Whether any stream that rill knows is ordered with the null stream by the vendor.
  bool any_vendor_ordered() const { return vendor_ordered_ > 0; }

  /// A *lost* stream is a borrowed one whose handle went when rill could place no marker. Only a
  /// wait for the whole device covers its work.
  void note_lost_stream() { ++losses_; }
  uint64_t losses() const { return losses_; }
  bool has_lost_work() const { return losses_ > covered_losses_; }
  /// Call after such a wait, with what `losses` was before it.
  void note_device_idle(uint64_t losses);

  /// Idle native streams are kept, because creating one is slow and can block.
  void* take_helper();
  /// One that `may_be_busy` is used again only once the driver says that it is idle.
  void give_back_helper(void* native, bool may_be_busy = false) noexcept;
  /// A helper for that stream's proxies. Each costs megabytes, so beyond a few it takes over
  /// another stream's if that is idle.
  void* take_proxy_stream(Stream& holder);
  bool is_idle_helper(void* native) const;
  void unlist_proxy_holder(Stream& holder) noexcept;
  /// Destroys the idle helpers, unless an event may still read one.
  void trim();

  Watchlist with_releases;  // and closed ones that have yet to finish
  Watchlist with_blocks;

 private:
  void* create_native(bool blocking, int priority);
  std::unique_ptr<Stream> make(void* native, uint32_t traits, Stream::Ownership ownership,
                               const rill_stream_options& options);
  Stream& add(std::unique_ptr<Stream> stream) noexcept;
  /// Takes the stream off the busy list if it is idle.
  bool try_unlist(Stream& stream);

  Context& context_;
  const ObserverFactory observe_;
  std::atomic<size_t> vendor_ordered_{0};
  std::atomic<uint64_t> losses_{0}, covered_losses_{0};
  base::Mutex mutex_{base::Rank::container};
  base::List<Stream, &Stream::set_link_> streams_ RILL_GUARDED_BY(mutex_);
  base::List<Stream, &Stream::busy_link_> busy_ RILL_GUARDED_BY(mutex_);
  base::List<Stream, &Stream::proxy_link_> proxy_holders_ RILL_GUARDED_BY(mutex_);
  size_t count_ RILL_GUARDED_BY(mutex_) = 0;
  // Both have room for all that exist, so that giving one back cannot fail.
  std::vector<void*> helpers_ RILL_GUARDED_BY(mutex_);
  std::vector<void*> busy_helpers_ RILL_GUARDED_BY(mutex_);
  size_t helper_count_ RILL_GUARDED_BY(mutex_) = 0;
  Stream null_, per_thread_;
};

/// The stream that a handle means on this thread.
inline Stream& resolve(Stream& stream) {
  return stream.has(Stream::kPerThread) ? stream.context.streams->this_threads() : stream;
}

}  // namespace rill::core
