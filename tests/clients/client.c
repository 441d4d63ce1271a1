/* A C99 program that uses the C API on the host backend, with and without RILL_CHECK. */
#include <poll.h>
#include <rill/rill.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition) check(condition, #condition, __LINE__)
#define OK(call) CHECK((call) == RILL_OK)

enum { kCount = 8, kBytes = kCount * sizeof(int32_t) };

static rill_context* host;
static rill_stream *first, *second;
static rill_buffer* buffer;
static rill_span values; /* kCount numbers on the device */
static rill_module* module;
static rill_kernel* add;
static const rill_launch_shape kShape = {sizeof kShape, {1, 1, 1}, {kCount, 1, 1}, 0};
static const size_t kAddArguments[] = {sizeof(void*), sizeof(int32_t)};

static void check(int holds, const char* text, int line) {
  if (holds) return;
  fprintf(stderr, "client.c:%d: %s\nlast error: %s\n", line, text, rill_last_error()->message);
  abort();
}

static int add_kernel(const rill_launch_shape* shape, void* const* arguments, void* user) {
  int32_t* to = *(int32_t**)arguments[0];
  for (uint32_t i = 0; i < shape->block[0]; ++i) to[i] += *(int32_t*)arguments[1];
  return 0;
}

static void launch_add(int32_t amount) {
  void* const arguments[] = {&values.data, &amount};
  const rill_span memory[2] = {values};
  const rill_launch_options options = {.size = sizeof options, .memory = memory};
  OK(rill_stream_launch(first, add, &kShape, &options, arguments, kAddArguments, 2));
}

static void reset(void) {
  const int32_t zero = 0;
  OK(rill_stream_fill(first, &values, &zero, sizeof zero, NULL));
}

static int32_t value_at(size_t index) {
  int32_t all[kCount];
  const rill_span to = {all, kBytes};
  const rill_copy_options options = {.size = sizeof options, .blocking = 1};
  OK(rill_stream_copy(first, &to, &values, &options));
  return all[index];
}

static void open_everything(void) {
  rill_device_info properties = {.size = sizeof properties};
  OK(rill_context_open_for_kernels(NULL, &host));
  OK(rill_context_describe(host, &properties));
  CHECK(strcmp(properties.architecture, "host") == 0);
  OK(rill_stream_create(host, NULL, &first));
  OK(rill_stream_create(host, NULL, &second));
  OK(rill_buffer_create(host, first, kBytes, RILL_MEMORY_DEVICE, &buffer));
  OK(rill_buffer_span(buffer, &values));
  OK(rill_module_create(host, &module));
  OK(rill_module_define(module, "add", add_kernel, NULL, kAddArguments, 2));
  OK(rill_module_kernel(module, "add", &add));
}

static void hold(void* gate) {
  while (!__atomic_load_n((int*)gate, __ATOMIC_SEQ_CST)) sched_yield();
}

static int give_up(void* user) { return 1; }

static void finished(const rill_error* error, void* runs) {
  *(int*)runs += !error && !rill_on_background_thread();
}

static void use_waits(void) {
  rill_wait_policy policy = RILL_WAIT_ADAPTIVE;
  OK(rill_context_set_wait_policy(host, RILL_WAIT_SLEEP));
  OK(rill_context_wait_policy(host, &policy));
  CHECK(policy == RILL_WAIT_SLEEP);

  int gate = 0, runs = 0;
  rill_interrupt interrupt = {give_up, NULL};
  OK(rill_begin_host_range("waiting"));
  OK(rill_stream_call(first, hold, NULL, &gate));
  OK(rill_exchange_interrupt(&interrupt));
  CHECK(rill_stream_synchronize(first, NULL) == RILL_ERROR_INTERRUPTED);
  OK(rill_exchange_interrupt(&interrupt));
  rill_end_host_range();

  rill_completion_queue* queue = NULL;
  struct pollfd watched = {.events = POLLIN};
  OK(rill_completion_queue_create(NULL, &queue));
  OK(rill_completion_queue_descriptor(queue, &watched.fd));
  OK(rill_completion_queue_after_stream(queue, first, finished, &runs));
  __atomic_store_n(&gate, 1, __ATOMIC_SEQ_CST);
  CHECK(poll(&watched, 1, 30000) == 1);
  OK(rill_completion_queue_poll(queue, NULL));
  CHECK(runs == 1);
  rill_completion_queue_destroy(queue);
}

static void* take_slab(size_t bytes, void* slabs) {
  char* start = malloc(bytes + 256);
  if (!start) return NULL;
  char* aligned = start + 256 - (uintptr_t)start % 256;
  ((char**)aligned)[-1] = start;
  ++*(int*)slabs;
  return aligned;
}

static void give_slab(void* pointer, size_t bytes, void* slabs) {
  free(((char**)pointer)[-1]);
  --*(int*)slabs;
}

static void use_pool(void) {
  void *ordered = NULL, *managed = NULL;
  rill_statistics stats = {.size = sizeof stats};
  OK(rill_context_set_limit(host, RILL_LIMIT_RELEASE_THRESHOLD_BYTES, RILL_LIMIT_AUTOMATIC));
  OK(rill_stream_allocate(first, 1024, 0, RILL_MEMORY_DEVICE, &ordered));
  OK(rill_context_statistics(host, &stats));
  CHECK(stats.device.live >= 1024 + kBytes && stats.device.reserved >= stats.device.live);
  const rill_span span = {ordered, 1024};
  OK(rill_stream_use(second, &span));
  OK(rill_buffer_use_on(buffer, second));
  OK(rill_stream_free(first, ordered));
  CHECK(rill_stream_free(first, ordered) == RILL_ERROR_INVALID_ARGUMENT);

  OK(rill_context_allocate(host, 4096, 4096, RILL_MEMORY_MANAGED, &managed));
  CHECK((uintptr_t)managed % 4096 == 0);
  const rill_span pages = {managed, 4096};
  OK(rill_context_advise(host, &pages, RILL_ADVICE_READ_MOSTLY));
  OK(rill_stream_prefetch(first, &pages, RILL_LOCATION_DEVICE));
  OK(rill_context_free(host, managed));

  int slabs = 0;
  void* pinned = NULL;
  const rill_upstream upstream = {sizeof upstream, take_slab, give_slab, NULL, &slabs};
  OK(rill_context_set_upstream(host, RILL_MEMORY_PINNED, &upstream));
  OK(rill_context_allocate(host, 1024, 0, RILL_MEMORY_PINNED, &pinned));
  CHECK(slabs == 1);
  OK(rill_context_free(host, pinned));
  OK(rill_context_set_upstream(host, RILL_MEMORY_PINNED, NULL));
  OK(rill_context_trim(host, NULL));
  CHECK(slabs == 0);
}

static void use_copies(void) {
  int32_t source[4] = {1, 2, 3, 4};
  const int32_t nine = 9;
  const rill_span from = {source, sizeof source};
  const rill_copy_shape shape = {
      .size = sizeof shape, .row_bytes = 4, .rows = 2, .layers = 2, .to_pitch = 8};
  reset();
  OK(rill_stream_copy_snapshot(first, &values, &from, &shape, NULL));
  source[3] = 5;
  CHECK(value_at(6) == 4 && value_at(7) == 0);

  rill_pin* pin = NULL;
  OK(rill_pin_create(host, source, sizeof source, &pin));
  const rill_copy_options shaped = {.size = sizeof shaped, .shape = &shape};
  OK(rill_stream_copy(first, &values, &from, &shaped));
  rill_pin_destroy(pin);
  const rill_fill_shape rows = {.size = sizeof rows, .row_bytes = 4, .rows = 2, .pitch = 16};
  OK(rill_stream_fill(first, &values, &nine, sizeof nine, &rows));
  CHECK(value_at(2) == 2 && value_at(4) == 9 && value_at(6) == 5);
}

static int number(size_t begin, size_t end, void* span) {
  int32_t* to = ((rill_span*)span)->data;
  for (size_t i = begin; i < end; ++i) to[i] = (int32_t)i;
  return 0;
}

static void use_kernels(void) {
  OK(rill_stream_for_each(first, "number", kCount, number, NULL, &values, sizeof values));
  launch_add(10);
  CHECK(value_at(7) == 17);

  rill_kernel_info info = {.size = sizeof info};
  uint32_t blocks = 0;
  OK(rill_kernel_describe(add, &info));
  CHECK(strcmp(info.name, "add") == 0 && info.argument_count == 2);
  OK(rill_kernel_occupancy(add, kCount, 0, &blocks));
  CHECK(blocks > 0);
  OK(rill_kernel_set_carveout(add, 50));

  /* These need a GPU. */
  const rill_header header = {"a.h", ""};
  const rill_compile_options options = {
      .size = sizeof options, .headers = &header, .header_count = 1};
  rill_module* compiled = NULL;
  rill_kernel* borrowed = NULL;
  rill_span variable;
  CHECK(rill_module_compile(host, "", &options, &compiled) == RILL_ERROR_UNSUPPORTED);
  CHECK(rill_module_variable(module, "x", &variable) != RILL_OK);
  CHECK(rill_kernel_borrow(host, &variable, "x", &borrowed) != RILL_OK);
}

static void find_add(const char* text, void* found) { *(int*)found = strstr(text, "add") != NULL; }

static void use_graphs(void) {
  rill_event *before = NULL, *after = NULL;
  rill_graph* graph = NULL;
  rill_launch_handle launch;
  reset();
  OK(rill_stream_record(second, &before));
  OK(rill_event_create(host, NULL, &after));
  OK(rill_stream_begin_capture(first, RILL_CAPTURE_THIS_THREAD));
  OK(rill_stream_wait_external(first, before));
  launch_add(1);
  OK(rill_stream_last_launch(first, &launch));
  OK(rill_event_record_external(after, first));
  OK(rill_stream_end_capture(first, &graph));

  const int32_t ten = 10;
  const rill_launch_shape half = {sizeof half, {1, 1, 1}, {kCount / 2, 1, 1}, 0};
  OK(rill_graph_launch(graph, first));
  OK(rill_graph_set_argument(graph, &launch, 1, &ten, sizeof ten));
  OK(rill_graph_set_shape(graph, &launch, &half));
  OK(rill_graph_launch(graph, first));
  OK(rill_event_synchronize(after, NULL));
  CHECK(value_at(0) == 11 && value_at(7) == 1);

  int found = 0;
  OK(rill_graph_dot(graph, find_add, &found));
  CHECK(found);
  rill_graph_destroy(graph);
  rill_event_destroy(before);
  rill_event_destroy(after);
}

static int step(void* amount) {
  launch_add(*(int32_t*)amount);
  return *(int32_t*)amount == 3 ? (int)rill_flush_step() : 0;
}

static void use_loops(void) {
  rill_loop* loop = NULL;
  rill_loop_info info = {.size = sizeof info};
  const rill_loop_options options = {sizeof options, RILL_LOOP_GRAPH};
  reset();
  OK(rill_loop_create(first, &options, &loop));
  int32_t amount = 1;
  for (; amount < 4; ++amount) OK(rill_loop_run(loop, step, &amount));
  for (int i = 0; i < 5; ++i) OK(rill_loop_run_keyed(loop, &amount, sizeof amount, step, &amount));
  OK(rill_loop_describe(loop, &info));
  CHECK(value_at(0) == 26 && info.steps == 8);
  rill_loop_destroy(loop);
}

static void count_races(const rill_error* error, void* races) {
  *(size_t*)races += error->status == RILL_ERROR_RACE;
}

static void use_checker(void) {
  const rill_region written = {values.data, RILL_ACCESS_WRITE, kBytes, 1, 1};
  size_t races = 0;
  rill_set_error_handler(count_races, &races);
  OK(rill_declare_launch(first, &written, 1));
  launch_add(0);
  OK(rill_declare_order(second, first));
  OK(rill_declare_access(second, &written, 1));
  OK(rill_declare_stream_synchronized(second));
  OK(rill_declare_host_access(&written, 1));
  OK(rill_declare_context_synchronized(host));
  CHECK(races == 0);
  OK(rill_declare_access(first, &written, 1));
  OK(rill_declare_access(second, &written, 1));
  CHECK(races == (size_t)rill_is_checking() && rill_clear_reports() == races);
  rill_set_error_handler(NULL, NULL);
}

int main(void) {
  open_everything();
  use_waits();
  use_pool();
  use_copies();
  use_kernels();
  use_graphs();
  use_loops();
  use_checker();
  OK(rill_context_synchronize(host, NULL));
  OK(rill_stop_threads(NULL));
  rill_module_destroy(module);
  rill_buffer_destroy(buffer);
  rill_stream_destroy(first);
  rill_stream_destroy(second);
  return 0;
}
