#include "backends/host/pool.hpp"

#include <semaphore.h>

#include "base/immortal.hpp"
#include "base/mutex.hpp"
#include "base/thread.hpp"

namespace rill::backends::cpu {
namespace {

struct Pool {
  Pool() { sem_init(&posted, 0, 0); }

  base::Mutex mutex{base::Rank::backend_leaf};
  // Counts the queued tasks. A condition variable would not do: in glibc 2.27 to 2.40 its signal
  // can get lost among several waiters (glibc's bug 25847), and a stream would then never run.
  sem_t posted;
  base::List<Task, &Task::link> tasks[2] RILL_GUARDED_BY(mutex);  // urgent, then the rest
  unsigned limit RILL_GUARDED_BY(mutex) = 1;
  unsigned threads RILL_GUARDED_BY(mutex) = 0;
  unsigned busy RILL_GUARDED_BY(mutex) = 0;
  size_t queued RILL_GUARDED_BY(mutex) = 0;

  void work() {
    for (;;) {
      if (sem_wait(&posted) != 0) continue;  // a signal has interrupted it
      base::Lock lock(mutex);
      Task* task = tasks[tasks[0].empty()].pop_front();
      --queued;
      ++busy;
      lock.unlock();
      task->run();
      lock.lock();
      --busy;
    }
  }

  // Failing to add a thread is harmless while there is one.
  void grow() RILL_REQUIRES(mutex) {
    try {
      base::start_thread("rill-host", [this] { work(); });
      ++threads;
    } catch (const std::exception&) {
    }
  }
};

}  // namespace

void set_pool_size(unsigned threads) {
  Pool& pool = base::immortal<Pool>();
  const base::Lock lock(pool.mutex);
  pool.limit = threads;
}

bool start_pool() {
  Pool& pool = base::immortal<Pool>();
  const base::Lock lock(pool.mutex);
  if (pool.threads == 0) pool.grow();
  return pool.threads > 0;
}

void post(Task& task, bool urgent) {
  Pool& pool = base::immortal<Pool>();
  {
    const base::Lock lock(pool.mutex);
    pool.tasks[!urgent].push_back(task);
    if (++pool.queued + pool.busy > pool.threads && pool.threads < pool.limit) pool.grow();
  }
  sem_post(&pool.posted);
}

}  // namespace rill::backends::cpu
