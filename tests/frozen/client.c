/* Frozen: never edit. A C99 program that calls every function of rill 0.1.0, on two host devices.
 * Its argument is a file that it may write. */
#include "client.h"

#include <rill/backend.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition) check(condition, #condition, __LINE__)
#define OK(call) CHECK((call) == RILL_OK)
#define SAME(a, b) (strcmp(a, b) == 0)

enum { kCount = 8, kBytes = kCount * sizeof(int32_t) };

static int checks;
static rill_context* host;
static rill_stream *first, *second;
static rill_span values; /* kCount numbers on the device */
static rill_kernel* add;

static void check(int holds, const char* text, int line) {
  ++checks;
  if (holds) return;
  fprintf(stderr, "client.c:%d: %s\nlast error: %s\n", line, text, rill_last_error()->message);
  abort();
}

static void count(void* counter) { __atomic_fetch_add((int*)counter, 1, __ATOMIC_SEQ_CST); }

static const char* open_gate(void* gate) {
  count(gate);
  return NULL;
}

/* As a host function, it holds its stream until `count` opens the gate. */
static void hold(void* gate) {
  while (!__atomic_load_n((int*)gate, __ATOMIC_SEQ_CST)) sched_yield();
}

static int add_kernel(const rill_launch_shape* shape, void* const* arguments, void* user) {
  int32_t* to = *(int32_t**)arguments[0];
  for (uint32_t i = 0; i < shape->grid[0] * shape->block[0]; ++i) to[i] += *(int32_t*)arguments[1];
  return 0;
}

static const rill_launch_shape kShape = {sizeof kShape, {2, 1, 1}, {kCount / 2, 1, 1}, 0};
static const size_t kAddArguments[] = {sizeof(void*), sizeof(int32_t)};

static void launch_add(rill_stream* stream, void* to, int32_t amount) {
  void* const arguments[] = {&to, &amount};
  OK(rill_stream_launch(stream, add, &kShape, arguments, kAddArguments, 2));
}

static void set_values(int32_t value) {
  OK(rill_stream_fill(first, &values, &value, sizeof value));
}

static int values_are(int32_t expected) {
  int32_t result[kCount] = {0};
  const rill_span to = {.data = result, .bytes = kBytes};
  const rill_copy_options options = {.size = sizeof options, .blocking = 1};
  OK(rill_stream_copy(first, &to, &values, &options));
  for (int i = 0; i < kCount; ++i)
    if (result[i] != expected) return 0;
  return 1;
}

/* No function's signature mentions these, so the ABI baseline lacks them. */
static void constants(void) {
  const int bits[] = {RILL_CAPABILITY_MODULES,         RILL_CAPABILITY_HOST_KERNELS,
                      RILL_CAPABILITY_GRAPH_OWNERSHIP, RILL_QUIRK_EVENTS_READ_STREAM,
                      RILL_QUIRK_HOST_NODES_RUN_ONCE,  RILL_QUIRK_NO_SHORT_FILLS,
                      RILL_QUIRK_RECORDS_FILL_QUEUE};
  const int expected[] = {1, 2, 4, 1, 2, 4, 8};
  CHECK(memcmp(bits, expected, sizeof bits) == 0);
  CHECK((uintptr_t)RILL_PER_THREAD_STREAM == 2 && RILL_ALL_CAPTURES + 1 == 0);
  CHECK(sizeof(rill_host_kernel) == 2 * sizeof(void*) && offsetof(rill_host_kernel, function) == 0);

  char version[40];
  snprintf(version, sizeof version, "%d.%d.%d", RILL_VERSION_MAJOR, RILL_VERSION_MINOR,
           RILL_VERSION_PATCH);
  CHECK(SAME(rill_version(), version));
}

static void keep_status(const rill_error* error, void* status) {
  *(rill_status*)status = error ? error->status : RILL_OK;
}

static void errors(void) {
  rill_context* none = NULL;
  CHECK(rill_context_open("nowhere", &none) == RILL_ERROR_NO_DEVICE);
  CHECK(rill_last_error()->status == RILL_ERROR_NO_DEVICE);
  CHECK(strstr(rill_last_error()->message, "nowhere") != NULL);
  CHECK(!SAME(rill_status_name(RILL_OK), rill_status_name(RILL_ERROR_TIMEOUT)));

  rill_status reported = RILL_OK;
  rill_set_error_handler(keep_status, &reported);
  rill_report_error(RILL_ERROR_CALLBACK, "on purpose");
  rill_set_error_handler(NULL, NULL);
  CHECK(reported == RILL_ERROR_CALLBACK);
}

static void devices(void) {
  size_t total = 0, host_devices = 0, listed = 0;
  OK(rill_backend_count(&total));
  for (size_t i = 0; i < total; ++i) {
    rill_backend_info info = {.size = sizeof info};
    OK(rill_backend_describe(i, &info));
    if (SAME(info.name, "host") && info.state == RILL_BACKEND_READY) host_devices = info.devices;
  }
  rill_device_info info = {.size = sizeof info};
  OK(rill_device_count(&total));
  for (size_t i = 0; i < total; ++i) {
    OK(rill_device_describe(i, &info));
    listed += SAME(info.backend, "host");
  }
  CHECK(host_devices == 2 && listed == 2);

  rill_context* peer = NULL;
  OK(rill_context_open("host:1", &peer));
  OK(rill_context_describe(peer, &info));
  CHECK(SAME(info.id, "host:1") && info.ordinal == 1);
  CHECK((info.capabilities & RILL_CAPABILITY_HOST_KERNELS) != 0);
  OK(rill_context_available_memory(peer, &total));
  CHECK(total > 0 && total <= info.memory);

  int can = 0;
  OK(rill_context_can_access(host, peer, &can));
  CHECK(can);
  OK(rill_context_enable_access(host, peer));

  void *native = &can, *previous = NULL;
  OK(rill_context_native(host, &native));
  CHECK(native == NULL);
  OK(rill_context_enter(host, &previous));
  rill_context_leave(host, previous);
}

static void order(void) {
  rill_stream_info info = {.size = sizeof info};
  OK(rill_stream_describe(second, &info));
  CHECK(info.context == host && SAME(info.name, "second") && info.priority == 1);
  CHECK(info.ordering == RILL_ORDERING_LEGACY);

  static int gate, released;
  int ready = 1;
  rill_event* events[2] = {NULL, NULL};
  OK(rill_stream_begin_range(first, "held"));
  OK(rill_stream_call(first, hold, count, &gate));
  set_values(1);
  rill_stream_end_range(first);
  OK(rill_stream_keep_alive(first, count, &released));
  OK(rill_stream_record(first, &events[0]));
  OK(rill_stream_wait_event(second, events[0]));
  launch_add(second, values.data, 2);
  OK(rill_stream_wait_stream(first, second));

  OK(rill_event_ready(events[0], &ready));
  CHECK(!ready);
  OK(rill_stream_ready(second, &ready));
  CHECK(!ready && !released);
  const rill_wait_options once = {.size = sizeof once, .policy = RILL_WAIT_SLEEP, .timeout_ns = -1};
  CHECK(rill_event_synchronize(events[0], &once) == RILL_ERROR_TIMEOUT);
  size_t index = 0;
  OK(rill_event_create(host, NULL, &events[1]));
  OK(rill_event_wait_any(events, 2, NULL, &index));
  CHECK(index == 1);

  /* Only the hook opens the gate, so only a wait that serves it can end. */
  rill_progress_hook* hook = NULL;
  const rill_progress_hook_options options = {.size = sizeof options};
  OK(rill_progress_hook_create(host, open_gate, &gate, &options, &hook));
  OK(rill_stream_synchronize(first, NULL));
  rill_progress_hook_destroy(hook);
  CHECK(values_are(3) && released == 1);

  rill_stream *null_stream = NULL, *per_thread = NULL;
  OK(rill_context_null_stream(host, &null_stream));
  OK(rill_context_per_thread_stream(host, &per_thread));
  launch_add(second, values.data, 10);
  launch_add(null_stream, values.data, 100);
  OK(rill_event_record(events[1], null_stream));
  OK(rill_stream_wait_event(per_thread, events[1]));
  launch_add(per_thread, values.data, 1000);
  OK(rill_context_synchronize(host, NULL));
  CHECK(values_are(1113));

  rill_event_info event = {.size = sizeof event};
  OK(rill_event_describe(events[0], &event));
  CHECK(event.context == host && !event.timed);
  rill_event_destroy(events[0]);
  rill_event_destroy(events[1]);
}

static void memory(void) {
  int32_t grid[kCount] = {0, 1, 2, 3, 4, 5, 6, 7}, column[2] = {0, 0};
  rill_memory_kind kind = RILL_MEMORY_UNKNOWN;
  OK(rill_context_memory_kind(host, values.data, &kind));
  CHECK(kind == RILL_MEMORY_DEVICE);
  OK(rill_context_memory_kind(host, grid, &kind));
  CHECK(kind == RILL_MEMORY_ORDINARY);

  int released = 0;
  const rill_span from = {.data = grid, .bytes = kBytes}, to = {.data = column, .bytes = 8};
  const rill_copy_options upload = {
      .size = sizeof upload, .source_is_final = 1, .release = count, .user = &released};
  const rill_copy_options gather = {
      .size = sizeof gather, .row_bytes = 4, .rows = 2, .from_pitch = 16};
  OK(rill_stream_copy(first, &values, &from, &upload));
  OK(rill_stream_copy(first, &to, &values, &gather));
  CHECK(rill_stream_copy(first, &to, &values, NULL) == RILL_ERROR_OUT_OF_RANGE);
  OK(rill_stream_synchronize(first, NULL));
  CHECK(column[0] == 0 && column[1] == 4 && released == 1);

  size_t limit = 0;
  OK(rill_context_set_limit(host, RILL_LIMIT_SCRATCH_BYTES, 1 << 28));
  OK(rill_context_limit(host, RILL_LIMIT_SCRATCH_BYTES, &limit));
  CHECK(limit == 1 << 28);
  const rill_reserve_options reserve = {.size = sizeof reserve, .scratch_bytes = 1 << 20};
  OK(rill_context_reserve(host, &reserve));

  rill_scratch* scratch = NULL;
  rill_span span;
  OK(rill_scratch_create(first, kBytes, 1024, RILL_MEMORY_DEVICE, &scratch));
  OK(rill_scratch_span(scratch, NULL, &span));
  CHECK((uintptr_t)span.data % 1024 == 0 && span.bytes == kBytes);
  set_values(5);
  OK(rill_stream_copy(first, &span, &values, NULL));
  OK(rill_scratch_use_on(scratch, second));
  launch_add(second, span.data, 1);
  OK(rill_stream_copy(second, &values, &span, NULL));
  OK(rill_stream_wait_stream(first, second));
  CHECK(values_are(6));

  rill_statistics stats = {.size = sizeof stats};
  OK(rill_context_statistics(host, &stats));
  CHECK(stats.scratch.reserved >= 1 << 20 && stats.scratch.held >= kBytes);
  rill_scratch_destroy(scratch);
  OK(rill_context_trim(host, NULL));
  OK(rill_context_statistics(host, &stats));
  CHECK(stats.scratch.reserved == 0 && stats.buffer_bytes >= kBytes);
}

static rill_graph* capture_add(int32_t amount) {
  rill_graph* graph = NULL;
  rill_capture_status status = RILL_CAPTURE_NONE;
  uint64_t id = 0;
  OK(rill_stream_begin_capture(first, RILL_CAPTURE_THIS_THREAD));
  OK(rill_stream_capture_status(first, &status, &id));
  launch_add(first, values.data, amount);
  OK(rill_stream_end_capture(first, &graph));

  rill_graph_info info = {.size = sizeof info};
  OK(rill_graph_describe(graph, &info));
  CHECK(status == RILL_CAPTURE_ACTIVE && id != 0);
  CHECK(info.context == host && info.nodes >= 1 && info.capture_id == id);
  return graph;
}

static void graphs(void) {
  rill_graph *one = capture_add(1), *ten = capture_add(10), *clone = NULL;
  set_values(0);
  OK(rill_graph_clone(one, &clone));
  OK(rill_graph_launch(one, first));
  OK(rill_graph_update(one, ten));
  OK(rill_graph_launch(one, first));
  OK(rill_graph_launch(clone, first));
  rill_graph_destroy(one);
  rill_graph_destroy(ten);
  rill_graph_destroy(clone);
  CHECK(values_are(12));

  rill_capture_mode mode = RILL_CAPTURE_RELAXED;
  OK(rill_context_exchange_capture_mode(host, &mode));
  CHECK(mode == RILL_CAPTURE_GLOBAL);
  OK(rill_context_exchange_capture_mode(host, &mode));
  CHECK(mode == RILL_CAPTURE_RELAXED);
  OK(rill_context_release_capture(host, RILL_ALL_CAPTURES));
}

/* The host backend's table stands in for a vendor's API. */
static void native_handles(void) {
  rill_backend raw = {.size = sizeof raw};
  void *device = NULL, *native = NULL, *same = NULL;
  OK(rill_backend_find("host", &raw));
  CHECK(raw.open(raw.user, 0, &device) == 0);

  OK(rill_stream_begin_loan(first, &native));
  CHECK(raw.fill(device, native, values.data, 20, 4, kCount) == 0);
  rill_stream_end_loan(first);
  CHECK(values_are(20));

  rill_stream *borrowed = NULL, *adopted = NULL;
  CHECK(raw.stream_create(device, 0, 0, &native) == 0);
  OK(rill_stream_borrow(host, native, NULL, &borrowed));
  OK(rill_stream_native(borrowed, &same));
  CHECK(same == native);
  rill_stream_destroy(borrowed);
  OK(rill_stream_adopt(host, native, NULL, &adopted));

  rill_graph *graph = capture_add(2), *copy = NULL;
  OK(rill_graph_native(graph, &same));
  CHECK(raw.graph_clone(device, same, &native) == 0);
  OK(rill_graph_adopt(host, native, &copy));
  OK(rill_graph_launch(copy, adopted));

  rill_event *event = NULL, *view = NULL;
  OK(rill_stream_record(adopted, &event));
  OK(rill_event_native(event, &native));
  OK(rill_event_borrow(host, native, NULL, &view));
  OK(rill_event_synchronize(view, NULL));
  CHECK(values_are(22));
  rill_event_destroy(view);
  rill_event_destroy(event);
  rill_graph_destroy(copy);
  rill_graph_destroy(graph);
  rill_stream_destroy(adopted);
}

static void completion(void) {
  rill_completion_queue* queue = NULL;
  const rill_completion_queue_options options = {.size = sizeof options, .max_delay_ns = -1};
  OK(rill_completion_queue_create(&options, &queue));

  int gate = 0;
  size_t pending = 0;
  rill_event* event = NULL;
  rill_status ended[2] = {RILL_ERROR_TIMEOUT, RILL_ERROR_TIMEOUT};
  OK(rill_stream_call(first, hold, NULL, &gate));
  OK(rill_stream_record(first, &event));
  OK(rill_completion_queue_after_event(queue, event, keep_status, &ended[0]));
  OK(rill_completion_queue_after_stream(queue, first, keep_status, &ended[1]));
  OK(rill_completion_queue_poll(queue, &pending));
  CHECK(pending == 2 && ended[0] != RILL_OK && ended[1] != RILL_OK);
  count(&gate);
  OK(rill_completion_queue_synchronize(queue, NULL));
  OK(rill_completion_queue_pending(queue, &pending));
  CHECK(pending == 0 && ended[0] == RILL_OK && ended[1] == RILL_OK);
  rill_event_destroy(event);
  rill_completion_queue_destroy(queue);
}

static void own_backend(const char* path) {
  rill_context* context = NULL;
  rill_device_info info = {.size = sizeof info};
  OK(register_frozen_backend());
  OK(rill_context_open("frozen:0", &context));
  OK(rill_context_describe(context, &info));
  CHECK(SAME(info.name, "Frozen device") && info.multiprocessors == 3);

  rill_module* module = NULL;
  rill_kernel* negate = NULL;
  CHECK(rill_module_load(context, "other", 5, &module) == RILL_ERROR_INVALID_MODULE);
  CHECK(rill_last_error()->vendor_code != 0 && SAME(rill_last_error()->device, "frozen:0"));
  FILE* file = fopen(path, "w");
  CHECK(file && fputs(FROZEN_IMAGE, file) >= 0 && fclose(file) == 0);
  OK(rill_module_load_file(context, path, &module));
  OK(rill_module_kernel(module, "negate", &negate));

  rill_stream* stream = NULL;
  rill_buffer* buffers[2] = {NULL, NULL};
  rill_event* events[2] = {NULL, NULL};
  rill_span spans[2];
  const rill_event_options timed = {.size = sizeof timed, .timed = 1};
  OK(rill_stream_create(context, NULL, &stream));
  for (int i = 0; i < 2; ++i) {
    OK(rill_buffer_create(context, kBytes, i ? RILL_MEMORY_PINNED : RILL_MEMORY_DEVICE,
                          &buffers[i]));
    OK(rill_buffer_span(buffers[i], &spans[i]));
    OK(rill_event_create(context, &timed, &events[i]));
  }

  const int32_t seven = 7;
  void* const arguments[] = {&spans[0].data};
  int64_t nanoseconds = 0;
  OK(rill_stream_fill(stream, &spans[0], &seven, sizeof seven));
  OK(rill_event_record(events[0], stream));
  OK(rill_stream_launch(stream, negate, &kShape, arguments, kAddArguments, 1));
  OK(rill_event_record(events[1], stream));
  OK(rill_stream_copy(stream, &spans[1], &spans[0], NULL));
  OK(rill_stream_synchronize(stream, NULL));
  OK(rill_event_elapsed(events[0], events[1], &nanoseconds));
  CHECK(nanoseconds == FROZEN_KERNEL_NS && ((int32_t*)spans[1].data)[kCount - 1] == -7);
  CHECK(rill_stream_begin_capture(stream, RILL_CAPTURE_RELAXED) == RILL_ERROR_UNSUPPORTED);

  for (int i = 0; i < 2; ++i) {
    rill_event_destroy(events[i]);
    rill_buffer_destroy(buffers[i]);
  }
  rill_stream_destroy(stream);
  rill_module_destroy(module);
}

int main(int argc, char** argv) {
  CHECK(argc == 2);
  rill_buffer* buffer = NULL;
  rill_module* module = NULL;
  const rill_stream_options options = {
      .size = sizeof options, .ordering = RILL_ORDERING_LEGACY, .name = "second", .priority = 1};
  OK(rill_context_open("host", &host));
  OK(rill_stream_create(host, NULL, &first));
  OK(rill_stream_create(host, &options, &second));
  OK(rill_buffer_create(host, kBytes, RILL_MEMORY_DEVICE, &buffer));
  OK(rill_buffer_span(buffer, &values));
  OK(rill_module_create(host, &module));
  OK(rill_module_define(module, "add", add_kernel, NULL, kAddArguments, 2));
  OK(rill_module_kernel(module, "add", &add));

  constants();
  errors();
  devices();
  order();
  memory();
  graphs();
  native_handles();
  completion();
  own_backend(argv[1]);

  rill_module_destroy(module);
  rill_buffer_destroy(buffer);
  rill_stream_destroy(second);
  rill_stream_destroy(first);
  printf("the frozen C client passed %d checks\n", checks);
  return 0;
}
