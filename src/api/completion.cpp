// Entry points for completion queues.
#include "src/work/completion.hpp"

#include "src/api/entry.hpp"
#include "src/check/check.hpp"
#include "src/support/sized.hpp"

using namespace rill::core;

namespace {

CompletionQueue& queue_of(rill_completion_queue* queue) {
  return object<CompletionQueue>(queue, "completion queue");
}

rill_closure closure_of(rill_continuation function, void* user) {
  const rill_continuation call = [](const rill_error* error, void* data) {
    const auto* words = static_cast<const uint64_t*>(data);
    reinterpret_cast<rill_continuation>(words[0])(error, reinterpret_cast<void*>(words[1]));
  };
  return {function ? call : nullptr,
          {reinterpret_cast<uintptr_t>(function), reinterpret_cast<uintptr_t>(user)}};
}

size_t count_pending(CompletionQueue& queue) {
  const size_t count = queue.pending();
  if (count == 0) checker::observe([&] { checker::drained(&queue); });
  return count;
}

template <class Subject>
void add_continuation(CompletionQueue& queue, Subject& subject, const rill_closure* closure) {
  required(required(closure, "closure").function, "function");
  if (!checker::is_on()) [[likely]]
    return queue.after(subject, *closure);
  checker::add_continuation(&queue, checker::WorkSoFar(subject), *closure,
                            [&](rill_continuation wrapper, void* its) {
                              queue.after(subject, closure_of(wrapper, its));
                            });
}

}  // namespace

rill_status rill_completion_queue_create(const rill_completion_queue_options* options,
                                         rill_completion_queue** queue) {
  return entry("create completion queue", [&] {
    rill_completion_queue*& result = required(queue);
    result = &CompletionQueue::create(read_options(options));
  });
}

void rill_completion_queue_destroy(rill_completion_queue* queue) {
  const rill::base::tsan::Hidden hidden;
  if (may_destroy(queue)) queue_of(queue).close();
}

[[gnu::hot]] rill_status rill_completion_queue_closure_after_stream(rill_completion_queue* queue,
                                                                    rill_stream* stream,
                                                                    const rill_closure* closure) {
  return entry("add continuation",
               [&] { add_continuation(queue_of(queue), RILL_STREAM(stream), closure); });
}

rill_status rill_completion_queue_closure_after_event(rill_completion_queue* queue,
                                                      rill_event* event,
                                                      const rill_closure* closure) {
  return entry("add continuation",
               [&] { add_continuation(queue_of(queue), RILL_EVENT(event), closure); });
}

rill_status rill_completion_queue_after_stream(rill_completion_queue* queue, rill_stream* stream,
                                               rill_continuation function, void* user) {
  const rill_closure closure = closure_of(function, user);
  return rill_completion_queue_closure_after_stream(queue, stream, &closure);
}

rill_status rill_completion_queue_after_event(rill_completion_queue* queue, rill_event* event,
                                              rill_continuation function, void* user) {
  const rill_closure closure = closure_of(function, user);
  return rill_completion_queue_closure_after_event(queue, event, &closure);
}

[[gnu::hot]] rill_status rill_completion_queue_poll(rill_completion_queue* queue, size_t* pending) {
  return entry("poll", [&] {
    queue_of(queue).poll();
    if (pending) *pending = count_pending(queue_of(queue));
  });
}

rill_status rill_completion_queue_pending(rill_completion_queue* queue, size_t* pending) {
  return accessor("pending", [&] { required(pending) = count_pending(queue_of(queue)); });
}

rill_status rill_completion_queue_synchronize(rill_completion_queue* queue,
                                              const rill_wait_options* options) {
  return entry("synchronize", [&] {
    Wait wait(options);
    queue_of(queue).synchronize(wait);
    checker::observe([=] { checker::drained(&queue_of(queue)); });
  });
}

rill_status rill_completion_queue_descriptor(rill_completion_queue* queue, int* descriptor) {
  return entry("completion queue descriptor", [&] {
    int& result = required(descriptor);
    result = queue_of(queue).descriptor();
  });
}
