// Entry points for loops.
#include "src/loop/loop.hpp"

#include "src/api/entry.hpp"
#include "src/check/check.hpp"
#include "src/support/sized.hpp"
#include "src/trace/trace.hpp"

using namespace rill::core;

namespace {

void run_step(rill_loop* handle, uint64_t key, rill_loop_body body, void* user) {
  const std::shared_ptr<Loop> loop = object<Loop>(handle, "loop").handle;
  loop->run(key, {&required(body, "body"), user});
  trace::note_choice(*loop);
}

}  // namespace

rill_status rill_loop_create(rill_stream* stream, const rill_loop_options* options,
                             rill_loop** loop) {
  return entry("create loop", [&] {
    rill_loop*& result = required(loop);
    const auto made =
        std::make_shared<Loop>(RILL_STREAM(stream), read_options(options).mode, checker::is_on());
    made->handle = made;
    result = made.get();
  });
}

void rill_loop_destroy(rill_loop* loop) {
  const rill::base::tsan::Hidden hidden;
  if (may_destroy(loop)) static_cast<Loop*>(loop)->handle.reset();
}

rill_status rill_loop_run(rill_loop* loop, rill_loop_body body, void* user) {
  return entry("step", [&] { run_step(loop, 0, body, user); });
}

rill_status rill_loop_run_keyed(rill_loop* loop, const void* key, size_t key_bytes,
                                rill_loop_body body, void* user) {
  return entry("step", [&] {
    const std::string_view bytes(key_bytes ? &required(static_cast<const char*>(key), "key") : "",
                                 key_bytes);
    run_step(loop, std::hash<std::string_view>()(bytes) | 1, body, user);
  });
}

rill_status rill_loop_describe(rill_loop* loop, rill_loop_info* info) {
  return accessor("describe", [&] { write_info(info, object<Loop>(loop, "loop").describe()); });
}

rill_status rill_flush_step(void) { return entry("flush step", Loop::send_held); }
