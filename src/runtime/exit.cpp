#include "src/runtime/exit.hpp"

#include <thread>

#include "base/immortal.hpp"
#include "src/stream/stream_set.hpp"
#include "src/support/process.hpp"
#include "src/support/wait.hpp"

namespace rill::core {
namespace {

struct AwaitedContexts {
  base::Mutex mutex;
  std::vector<Context*> list RILL_GUARDED_BY(mutex);
};

// This is no `Wait`, since the program's hooks may be gone.
void await_destroyed_streams() {
  using namespace std::chrono_literals;
  auto& awaited = base::immortal<AwaitedContexts>();
  base::Lock lock(awaited.mutex);
  const std::vector<Context*> contexts = std::move(awaited.list);
  lock.unlock();
  const Clock::time_point deadline = Clock::now() + 1s;
  for (Context* context : contexts) {
    try {
      if (context->was_reset()) continue;
      for (const StreamPtr& stream : context->streams->snapshot())
        while (stream->has(Stream::kClosed) && stream->timeline.has_markers() &&
               Clock::now() < deadline)
          if (!stream->timeline.advance()) std::this_thread::sleep_for(100us);
    } catch (...) {
      continue;  // after a device fault nothing finishes
    }
  }
}

}  // namespace

void await_destroyed_streams_at_exit(Context& context) {
  auto& awaited = base::immortal<AwaitedContexts>();
  base::Lock lock(awaited.mutex);
  awaited.list.push_back(&context);
  lock.unlock();
  before_exit(await_destroyed_streams);
}

}  // namespace rill::core
