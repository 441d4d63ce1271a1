// The threads that run the host backend's work, for all its devices.
#pragma once

#include "base/list.hpp"

namespace rill::backends::cpu {

class Task {
 public:
  virtual void run() = 0;
  base::Link<Task> link;

 protected:
  ~Task() = default;
};

/// Sets the most threads that the pool will start. They start as they are needed.
void set_pool_size(unsigned threads);
/// Starts the first thread, so that `post` cannot fail. False if the system refuses.
bool start_pool();
/// Runs the task soon. Urgent tasks go first.
void post(Task& task, bool urgent = false);

}  // namespace rill::backends::cpu
