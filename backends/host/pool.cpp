#include "backends/host/pool.hpp"

#include <condition_variable>
#include <mutex>
#include <thread>

#include "base/immortal.hpp"

namespace rill::backends::cpu {
namespace {

struct Pool {
  std::mutex mutex;
  std::condition_variable posted;
  base::List<Task, &Task::link> tasks[2];  // urgent, then the rest
  unsigned limit = 1, threads = 0, busy = 0;
  size_t queued = 0;

  void work() {
    std::unique_lock lock(mutex);
    for (;;) {
      posted.wait(lock, [this] { return queued > 0; });
      Task* task = tasks[tasks[0].empty()].pop_front();
      --queued, ++busy;
      lock.unlock();
      task->run();
      lock.lock();
      --busy;
    }
  }

  // Failing to add a thread is harmless while there is one.
  void grow() {
    try {
      std::thread(&Pool::work, this).detach();
      ++threads;
    } catch (const std::exception&) {
    }
  }
};

}  // namespace

void set_pool_size(unsigned threads) {
  Pool& pool = base::immortal<Pool>();
  const std::lock_guard lock(pool.mutex);
  pool.limit = threads;
}

bool start_pool() {
  Pool& pool = base::immortal<Pool>();
  const std::lock_guard lock(pool.mutex);
  if (pool.threads == 0) pool.grow();
  return pool.threads > 0;
}

void post(Task& task, bool urgent) {
  Pool& pool = base::immortal<Pool>();
  {
    const std::lock_guard lock(pool.mutex);
    pool.tasks[!urgent].push_back(task);
    if (++pool.queued + pool.busy > pool.threads && pool.threads < pool.limit) pool.grow();
  }
  pool.posted.notify_one();
}

}  // namespace rill::backends::cpu
