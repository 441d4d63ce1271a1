! What the module rill needs of rill.h, as it is there. Each c_NAME is rill_NAME.
module rill_c
  use, intrinsic :: iso_c_binding
  implicit none

  integer(c_int), parameter :: RILL_OK = 0
  integer(c_int), parameter :: RILL_ERROR_INVALID_ARGUMENT = 1
  integer(c_int), parameter :: RILL_ERROR_INVALID_HANDLE = 2
  integer(c_int), parameter :: RILL_ERROR_INVALID_STATE = 3
  integer(c_int), parameter :: RILL_ERROR_WRONG_DEVICE = 4
  integer(c_int), parameter :: RILL_ERROR_OUT_OF_RANGE = 5
  integer(c_int), parameter :: RILL_ERROR_OUT_OF_MEMORY = 6
  integer(c_int), parameter :: RILL_ERROR_NO_DEVICE = 7
  integer(c_int), parameter :: RILL_ERROR_DRIVER = 8
  integer(c_int), parameter :: RILL_ERROR_UNSUPPORTED = 9
  integer(c_int), parameter :: RILL_ERROR_INVALID_MODULE = 10
  integer(c_int), parameter :: RILL_ERROR_NOT_FOUND = 11
  integer(c_int), parameter :: RILL_ERROR_CAPTURE = 12
  integer(c_int), parameter :: RILL_ERROR_TIMEOUT = 13
  integer(c_int), parameter :: RILL_ERROR_DEVICE_FAULT = 14
  integer(c_int), parameter :: RILL_ERROR_CONTEXT_LOST = 15
  integer(c_int), parameter :: RILL_ERROR_FORKED = 16
  integer(c_int), parameter :: RILL_ERROR_IN_HOST_FUNCTION = 17
  integer(c_int), parameter :: RILL_ERROR_CALLBACK = 18
  integer(c_int), parameter :: RILL_ERROR_INTERRUPTED = 19
  integer(c_int), parameter :: RILL_ERROR_COMPILATION = 20
  integer(c_int), parameter :: RILL_ERROR_RACE = 21

  integer(c_int), parameter :: RILL_MEMORY_UNKNOWN = 0
  integer(c_int), parameter :: RILL_MEMORY_DEVICE = 1
  integer(c_int), parameter :: RILL_MEMORY_PINNED = 2
  integer(c_int), parameter :: RILL_MEMORY_MANAGED = 3
  integer(c_int), parameter :: RILL_MEMORY_ORDINARY = 4
  integer(c_int), parameter :: RILL_HOST_IN_ORDER = 1
  integer(c_int), parameter :: RILL_HOST_SNAPSHOT = 3

  integer(c_int), parameter :: RILL_ORDERING_NONE = 0
  integer(c_int), parameter :: RILL_ORDERING_LEGACY = 1
  integer(c_int), parameter :: RILL_ORDERING_VENDOR = 2
  integer(c_int), parameter :: RILL_ORDERING_LEGACY_EXCEPT_RAW_CALLS = 3

  integer(c_int), parameter :: RILL_LOOP_AUTO = 0
  integer(c_int), parameter :: RILL_LOOP_EAGER = 1
  integer(c_int), parameter :: RILL_LOOP_GRAPH = 2

  integer(c_int), parameter :: RILL_CAPTURE_THIS_THREAD = 0
  integer(c_int), parameter :: RILL_CAPTURE_GLOBAL = 1
  integer(c_int), parameter :: RILL_CAPTURE_RELAXED = 2

  integer(c_int), parameter :: RILL_CAPTURE_NONE = 0
  integer(c_int), parameter :: RILL_CAPTURE_ACTIVE = 1
  integer(c_int), parameter :: RILL_CAPTURE_INVALIDATED = 2

  type, bind(c) :: c_error
    integer(c_int) :: status
    integer(c_int32_t) :: vendor_code
    type(c_ptr) :: operation, device, message
  end type

  type, bind(c) :: c_device_info
    integer(c_int32_t) :: size, capabilities
    character(kind=c_char) :: id(48), backend(32), name(256), pci_id(32)
    integer(c_int8_t) :: uuid(16)
    integer(c_int64_t) :: memory
    integer(c_int32_t) :: ordinal, multiprocessors, compute_major, compute_minor
    character(kind=c_char) :: architecture(60)
    integer(c_int32_t) :: warp_size, max_block_threads, max_block(3), max_grid(3)
    integer(c_int32_t) :: max_multiprocessor_threads, lowest_priority, highest_priority
    integer(c_int32_t) :: reaches_ordinary_memory, has_cooperative_launch, has_cluster_launch
    integer(c_size_t) :: max_block_shared_bytes, multiprocessor_shared_bytes, cache_bytes
  end type

  type, bind(c) :: c_span
    type(c_ptr) :: data = c_null_ptr
    integer(c_size_t) :: bytes = 0
    integer(c_int) :: kind = RILL_MEMORY_UNKNOWN
    type(c_ptr) :: context = c_null_ptr
  end type

  type, bind(c) :: c_axis
    integer(c_size_t) :: size
    integer(c_intptr_t) :: stride
  end type

  type, bind(c) :: c_array
    type(c_span) :: first
    type(c_ptr) :: axes
    integer(c_size_t) :: rank
  end type

  type, bind(c) :: c_launch_shape
    integer(c_int32_t) :: size, grid(3), block(3), shared_bytes
  end type

  type, bind(c) :: c_wait_options
    integer(c_int32_t) :: size = 0
    integer(c_int) :: policy = 0
    integer(c_int64_t) :: timeout_ns = 0
  end type

  type, bind(c) :: c_stream_options
    integer(c_int32_t) :: size = 0
    integer(c_int) :: ordering = RILL_ORDERING_NONE
    type(c_ptr) :: name = c_null_ptr
    integer(c_int32_t) :: priority = 0
  end type

  type, bind(c) :: c_event_options
    integer(c_int32_t) :: size = 0, timed = 0
  end type

  type, bind(c) :: c_copy_options
    integer(c_int32_t) :: size = 0, blocking = 0, host_access = 0
    type(c_ptr) :: shape = c_null_ptr
    type(c_funptr) :: release = c_null_funptr
    type(c_ptr) :: user = c_null_ptr, wait = c_null_ptr
  end type

  type, bind(c) :: c_loop_options
    integer(c_int32_t) :: size = 0
    integer(c_int) :: mode = RILL_LOOP_AUTO
  end type

  type, bind(c) :: c_completion_queue_options
    integer(c_int32_t) :: size = 0, background = 0
    integer(c_int64_t) :: max_delay_ns = 0
    type(c_funptr) :: release = c_null_funptr
    type(c_ptr) :: user = c_null_ptr
  end type

  interface
    type(c_ptr) function c_last_error() bind(c, name='rill_last_error')
      import
    end function

    type(c_ptr) function c_version() bind(c, name='rill_version')
      import
    end function

    integer(c_int) function c_context_open(device, context) bind(c, name='rill_context_open')
      import
      character(kind=c_char), intent(in) :: device(*)
      type(c_ptr), intent(out) :: context
    end function

    integer(c_int) function c_context_open_for_rank(rank, context) &
        bind(c, name='rill_context_open_for_rank')
      import
      integer(c_size_t), value :: rank
      type(c_ptr), intent(out) :: context
    end function

    integer(c_int) function c_context_describe(context, info) bind(c, name='rill_context_describe')
      import
      type(c_ptr), value :: context
      type(c_device_info), intent(inout) :: info
    end function

    integer(c_int) function c_context_synchronize(context, wait) &
        bind(c, name='rill_context_synchronize')
      import
      type(c_ptr), value :: context
      type(c_wait_options), intent(in) :: wait
    end function

    integer(c_int) function c_context_trim(context, wait) bind(c, name='rill_context_trim')
      import
      type(c_ptr), value :: context
      type(c_wait_options), intent(in) :: wait
    end function

    integer(c_int) function c_context_enter(context, previous) bind(c, name='rill_context_enter')
      import
      type(c_ptr), value :: context
      type(c_ptr), intent(out) :: previous
    end function

    subroutine c_context_leave(context, previous) bind(c, name='rill_context_leave')
      import
      type(c_ptr), value :: context, previous
    end subroutine

    integer(c_int) function c_context_memory_kind(context, pointer, kind) &
        bind(c, name='rill_context_memory_kind')
      import
      type(c_ptr), value :: context, pointer
      integer(c_int), intent(out) :: kind
    end function

    integer(c_int) function c_context_allocate(context, bytes, alignment, kind, pointer) &
        bind(c, name='rill_context_allocate')
      import
      type(c_ptr), value :: context
      integer(c_size_t), value :: bytes, alignment
      integer(c_int), value :: kind
      type(c_ptr), intent(out) :: pointer
    end function

    integer(c_int) function c_context_free(context, pointer) bind(c, name='rill_context_free')
      import
      type(c_ptr), value :: context, pointer
    end function

    integer(c_int) function c_stream_create(context, options, stream) &
        bind(c, name='rill_stream_create')
      import
      type(c_ptr), value :: context
      type(c_stream_options), intent(in) :: options
      type(c_ptr), intent(out) :: stream
    end function

    integer(c_int) function c_stream_borrow(context, native, options, stream) &
        bind(c, name='rill_stream_borrow')
      import
      type(c_ptr), value :: context, native
      type(c_stream_options), intent(in) :: options
      type(c_ptr), intent(out) :: stream
    end function

    subroutine c_stream_destroy(stream) bind(c, name='rill_stream_destroy')
      import
      type(c_ptr), value :: stream
    end subroutine

    integer(c_int) function c_stream_native(stream, native) bind(c, name='rill_stream_native')
      import
      type(c_ptr), value :: stream
      type(c_ptr), intent(out) :: native
    end function

    integer(c_int) function c_stream_begin_loan(stream, native) &
        bind(c, name='rill_stream_begin_loan')
      import
      type(c_ptr), value :: stream
      type(c_ptr), intent(out) :: native
    end function

    subroutine c_stream_end_loan(stream) bind(c, name='rill_stream_end_loan')
      import
      type(c_ptr), value :: stream
    end subroutine

    integer(c_int) function c_stream_wait_event(stream, event) &
        bind(c, name='rill_stream_wait_event')
      import
      type(c_ptr), value :: stream, event
    end function

    integer(c_int) function c_stream_wait_stream(stream, other) &
        bind(c, name='rill_stream_wait_stream')
      import
      type(c_ptr), value :: stream, other
    end function

    integer(c_int) function c_stream_ready(stream, ready) bind(c, name='rill_stream_ready')
      import
      type(c_ptr), value :: stream
      integer(c_int), intent(out) :: ready
    end function

    integer(c_int) function c_stream_synchronize(stream, wait) &
        bind(c, name='rill_stream_synchronize')
      import
      type(c_ptr), value :: stream
      type(c_wait_options), intent(in) :: wait
    end function

    integer(c_int) function c_stream_allocate(stream, bytes, alignment, kind, pointer) &
        bind(c, name='rill_stream_allocate')
      import
      type(c_ptr), value :: stream
      integer(c_size_t), value :: bytes, alignment
      integer(c_int), value :: kind
      type(c_ptr), intent(out) :: pointer
    end function

    integer(c_int) function c_stream_free(stream, pointer) bind(c, name='rill_stream_free')
      import
      type(c_ptr), value :: stream, pointer
    end function

    integer(c_int) function c_stream_use(stream, span) bind(c, name='rill_stream_use')
      import
      type(c_ptr), value :: stream
      type(c_span), intent(in) :: span
    end function

    integer(c_int) function c_stream_copy_array(stream, to, from, options) &
        bind(c, name='rill_stream_copy_array')
      import
      type(c_ptr), value :: stream
      type(c_array), intent(in) :: to, from
      type(c_copy_options), intent(in) :: options
    end function

    integer(c_int) function c_stream_fill_array(stream, to, value) &
        bind(c, name='rill_stream_fill_array')
      import
      type(c_ptr), value :: stream, value
      type(c_array), intent(in) :: to
    end function

    integer(c_int) function c_module_load_file(context, path, code) &
        bind(c, name='rill_module_load_file')
      import
      type(c_ptr), value :: context
      character(kind=c_char), intent(in) :: path(*)
      type(c_ptr), intent(out) :: code
    end function

    integer(c_int) function c_module_compile(context, source, options, code) &
        bind(c, name='rill_module_compile')
      import
      type(c_ptr), value :: context, options
      character(kind=c_char), intent(in) :: source(*)
      type(c_ptr), intent(out) :: code
    end function

    integer(c_int) function c_module_kernel(code, name, kernel) bind(c, name='rill_module_kernel')
      import
      type(c_ptr), value :: code
      character(kind=c_char), intent(in) :: name(*)
      type(c_ptr), intent(out) :: kernel
    end function

    subroutine c_module_destroy(code) bind(c, name='rill_module_destroy')
      import
      type(c_ptr), value :: code
    end subroutine

    integer(c_int) function c_stream_launch(stream, kernel, shape, options, values, sizes, &
        count) bind(c, name='rill_stream_launch')
      import
      type(c_ptr), value :: stream, kernel, options
      type(c_launch_shape), intent(in) :: shape
      type(c_ptr), intent(in) :: values(*)
      integer(c_size_t), intent(in) :: sizes(*)
      integer(c_size_t), value :: count
    end function

    integer(c_int) function c_event_create(context, options, event) &
        bind(c, name='rill_event_create')
      import
      type(c_ptr), value :: context
      type(c_event_options), intent(in) :: options
      type(c_ptr), intent(out) :: event
    end function

    subroutine c_event_destroy(event) bind(c, name='rill_event_destroy')
      import
      type(c_ptr), value :: event
    end subroutine

    integer(c_int) function c_event_record(event, stream) bind(c, name='rill_event_record')
      import
      type(c_ptr), value :: event, stream
    end function

    integer(c_int) function c_event_ready(event, ready) bind(c, name='rill_event_ready')
      import
      type(c_ptr), value :: event
      integer(c_int), intent(out) :: ready
    end function

    integer(c_int) function c_event_synchronize(event, wait) bind(c, name='rill_event_synchronize')
      import
      type(c_ptr), value :: event
      type(c_wait_options), intent(in) :: wait
    end function

    integer(c_int) function c_event_elapsed(start, stop, nanoseconds) &
        bind(c, name='rill_event_elapsed')
      import
      type(c_ptr), value :: start, stop
      integer(c_int64_t), intent(out) :: nanoseconds
    end function

    integer(c_int) function c_stream_begin_capture(stream, mode) &
        bind(c, name='rill_stream_begin_capture')
      import
      type(c_ptr), value :: stream
      integer(c_int), value :: mode
    end function

    integer(c_int) function c_stream_end_capture(stream, graph) &
        bind(c, name='rill_stream_end_capture')
      import
      type(c_ptr), value :: stream
      type(c_ptr), intent(out) :: graph
    end function

    integer(c_int) function c_stream_capture_status(stream, status, id) &
        bind(c, name='rill_stream_capture_status')
      import
      type(c_ptr), value :: stream
      integer(c_int), intent(out) :: status
      integer(c_int64_t), intent(out) :: id
    end function

    integer(c_int) function c_context_release_capture(context, id) &
        bind(c, name='rill_context_release_capture')
      import
      type(c_ptr), value :: context
      integer(c_int64_t), value :: id
    end function

    integer(c_int) function c_graph_launch(graph, stream) bind(c, name='rill_graph_launch')
      import
      type(c_ptr), value :: graph, stream
    end function

    integer(c_int) function c_graph_update(graph, source) bind(c, name='rill_graph_update')
      import
      type(c_ptr), value :: graph, source
    end function

    subroutine c_graph_destroy(graph) bind(c, name='rill_graph_destroy')
      import
      type(c_ptr), value :: graph
    end subroutine

    integer(c_int) function c_loop_create(stream, options, loop) bind(c, name='rill_loop_create')
      import
      type(c_ptr), value :: stream
      type(c_loop_options), intent(in) :: options
      type(c_ptr), intent(out) :: loop
    end function

    subroutine c_loop_destroy(loop) bind(c, name='rill_loop_destroy')
      import
      type(c_ptr), value :: loop
    end subroutine

    integer(c_int) function c_loop_run(loop, body, user) bind(c, name='rill_loop_run')
      import
      type(c_ptr), value :: loop, user
      type(c_funptr), value :: body
    end function

    integer(c_int) function c_loop_run_keyed(loop, key, key_bytes, body, user) &
        bind(c, name='rill_loop_run_keyed')
      import
      type(c_ptr), value :: loop, key, user
      integer(c_size_t), value :: key_bytes
      type(c_funptr), value :: body
    end function

    integer(c_int) function c_flush_step() bind(c, name='rill_flush_step')
      import
    end function

    integer(c_int) function c_completion_queue_create(options, queue) &
        bind(c, name='rill_completion_queue_create')
      import
      type(c_completion_queue_options), intent(in) :: options
      type(c_ptr), intent(out) :: queue
    end function

    subroutine c_completion_queue_destroy(queue) bind(c, name='rill_completion_queue_destroy')
      import
      type(c_ptr), value :: queue
    end subroutine

    integer(c_int) function c_completion_queue_after_stream(queue, stream, continuation, user) &
        bind(c, name='rill_completion_queue_after_stream')
      import
      type(c_ptr), value :: queue, stream, user
      type(c_funptr), value :: continuation
    end function

    integer(c_int) function c_completion_queue_after_event(queue, event, continuation, user) &
        bind(c, name='rill_completion_queue_after_event')
      import
      type(c_ptr), value :: queue, event, user
      type(c_funptr), value :: continuation
    end function

    integer(c_int) function c_completion_queue_poll(queue, pending) &
        bind(c, name='rill_completion_queue_poll')
      import
      type(c_ptr), value :: queue
      integer(c_size_t), intent(out) :: pending
    end function

    integer(c_int) function c_completion_queue_synchronize(queue, wait) &
        bind(c, name='rill_completion_queue_synchronize')
      import
      type(c_ptr), value :: queue
      type(c_wait_options), intent(in) :: wait
    end function
  end interface
end module
