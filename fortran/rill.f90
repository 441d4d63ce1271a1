! rill for Fortran 2018. The names and rules are those of rill.h. A procedure that can fail takes
! `stat` and `errmsg`, and without `stat` a failure is an error stop. Timeouts are in seconds.
module rill
  use, intrinsic :: iso_c_binding
  use rill_c
  use rill_callbacks
  use rill_handles
  use rill_kernels
  use rill_transfers, only: rill_stream_copy, rill_stream_copy_blocking
  use rill_typed_int8
  use rill_typed_int16
  use rill_typed_int32
  use rill_typed_int64
  use rill_typed_real32
  use rill_typed_real64
  use rill_typed_complex32
  use rill_typed_complex64
  use rill_typed_logical
  implicit none
  private

  public :: rill_context, rill_stream, rill_event, rill_graph, rill_loop, rill_completion_queue

  public :: rill_context_open, rill_context_id, rill_version, rill_context_synchronize
  public :: rill_context_trim, rill_context_enter, rill_context_leave, rill_context_allocate
  public :: rill_context_free, rill_stream_create, rill_stream_borrow, rill_stream_destroy
  public :: rill_stream_native, rill_stream_begin_loan, rill_stream_end_loan, rill_stream_ready
  public :: rill_stream_synchronize, rill_stream_allocate, rill_stream_free, rill_stream_use
  public :: rill_event_create, rill_event_destroy, rill_event_record, rill_event_ready
  public :: rill_event_synchronize, rill_event_elapsed, rill_stream_begin_capture
  public :: rill_stream_end_capture, rill_graph_launch, rill_graph_update, rill_graph_destroy
  public :: rill_stream_wait, rill_stream_copy, rill_stream_copy_unowned
  public :: rill_stream_copy_blocking, rill_stream_fill, rill_context_open_for_rank
  public :: rill_stream_capture_status, rill_context_release_capture

  public :: rill_module, rill_kernel, rill_kernel_argument, rill_argument, rill_stream_launch
  public :: rill_module_load_file, rill_module_compile, rill_module_kernel, rill_module_destroy

  public :: rill_loop_body, rill_continuation, rill_flush_step, rill_loop_create
  public :: rill_loop_destroy, rill_loop_run, rill_completion_queue_create
  public :: rill_completion_queue_destroy, rill_completion_queue_after
  public :: rill_completion_queue_poll, rill_completion_queue_synchronize

  public :: RILL_OK, RILL_ERROR_INVALID_ARGUMENT, RILL_ERROR_INVALID_HANDLE
  public :: RILL_ERROR_INVALID_STATE, RILL_ERROR_WRONG_DEVICE, RILL_ERROR_OUT_OF_RANGE
  public :: RILL_ERROR_OUT_OF_MEMORY, RILL_ERROR_NO_DEVICE, RILL_ERROR_DRIVER
  public :: RILL_ERROR_UNSUPPORTED, RILL_ERROR_INVALID_MODULE, RILL_ERROR_NOT_FOUND
  public :: RILL_ERROR_CAPTURE, RILL_ERROR_TIMEOUT, RILL_ERROR_DEVICE_FAULT
  public :: RILL_ERROR_CONTEXT_LOST, RILL_ERROR_FORKED, RILL_ERROR_IN_HOST_FUNCTION
  public :: RILL_ERROR_CALLBACK, RILL_ERROR_INTERRUPTED, RILL_ERROR_COMPILATION, RILL_ERROR_RACE
  public :: RILL_MEMORY_UNKNOWN, RILL_MEMORY_DEVICE, RILL_MEMORY_PINNED, RILL_MEMORY_MANAGED
  public :: RILL_MEMORY_ORDINARY, RILL_ORDERING_NONE, RILL_ORDERING_LEGACY, RILL_ORDERING_VENDOR
  public :: RILL_ORDERING_LEGACY_EXCEPT_RAW_CALLS
  public :: RILL_LOOP_AUTO, RILL_LOOP_EAGER, RILL_LOOP_GRAPH, RILL_CAPTURE_THIS_THREAD
  public :: RILL_CAPTURE_GLOBAL, RILL_CAPTURE_RELAXED
  public :: RILL_CAPTURE_NONE, RILL_CAPTURE_ACTIVE, RILL_CAPTURE_INVALIDATED

  interface rill_stream_wait
    module procedure wait_for_event, wait_for_stream
  end interface

contains

  ! 'cuda:1', 'hip:0' or 'host'. The default is RILL_DEVICE, else the first GPU, else the host.
  subroutine rill_context_open(context, device, stat, errmsg)
    type(rill_context), intent(out) :: context
    character(*), intent(in), optional :: device
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call finish(c_context_open(c_string(device), context%handle), stat, errmsg)
  end subroutine

  ! Device `rank` modulo the number of devices. The default is the launcher's node-local rank.
  subroutine rill_context_open_for_rank(context, rank, stat, errmsg)
    type(rill_context), intent(out) :: context
    integer, intent(in), optional :: rank
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    integer, parameter :: no_rank = -1
    if (given_or(rank, 0) < 0) then
      call fail(RILL_ERROR_INVALID_ARGUMENT, 'open: the rank is negative', stat, errmsg)
      return
    end if
    call finish(c_context_open_for_rank(int(given_or(rank, no_rank), c_size_t), context%handle), &
                stat, errmsg)
  end subroutine

  ! Its device, as in 'cuda:0'.
  function rill_context_id(context) result(id)
    type(rill_context), intent(in) :: context
    character(:), allocatable :: id
    type(c_device_info), target :: info
    info%size = int(c_sizeof(info))
    call finish(c_context_describe(context%handle, info))
    id = string_at(c_loc(info%id))
  end function

  function rill_version() result(version)
    character(:), allocatable :: version
    version = string_at(c_version())
  end function

  subroutine rill_context_synchronize(context, timeout, stat, errmsg)
    type(rill_context), intent(in) :: context
    real, intent(in), optional :: timeout
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call finish(c_context_synchronize(context%handle, wait_for(timeout)), stat, errmsg)
  end subroutine

  subroutine rill_context_trim(context, timeout, stat, errmsg)
    type(rill_context), intent(in) :: context
    real, intent(in), optional :: timeout
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call finish(c_context_trim(context%handle, wait_for(timeout)), stat, errmsg)
  end subroutine

  ! Makes it current, for vendor calls.
  subroutine rill_context_enter(context, previous, stat, errmsg)
    type(rill_context), intent(in) :: context
    type(c_ptr), intent(out) :: previous
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call finish(c_context_enter(context%handle, previous), stat, errmsg)
  end subroutine

  subroutine rill_context_leave(context, previous)
    type(rill_context), intent(in) :: context
    type(c_ptr), intent(in) :: previous
    call c_context_leave(context%handle, previous)
  end subroutine

  subroutine rill_context_allocate(context, bytes, pointer, kind, stat, errmsg)
    type(rill_context), intent(in) :: context
    integer(c_size_t), intent(in) :: bytes
    type(c_ptr), intent(out) :: pointer
    integer, intent(in), optional :: kind
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    pointer = c_null_ptr
    call finish(c_context_allocate(context%handle, bytes, 0_c_size_t, &
                given_or(kind, RILL_MEMORY_DEVICE), pointer), stat, errmsg)
  end subroutine

  subroutine rill_context_free(context, pointer, stat, errmsg)
    type(rill_context), intent(in) :: context
    type(c_ptr), intent(in) :: pointer
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call finish(c_context_free(context%handle, pointer), stat, errmsg)
  end subroutine

  ! ---- Streams

  subroutine rill_stream_create(context, stream, name, priority, ordering, stat, errmsg)
    type(rill_context), intent(in) :: context
    type(rill_stream), intent(out) :: stream
    character(*), intent(in), optional :: name
    integer, intent(in), optional :: priority, ordering
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_stream_options) :: options
    character(:, kind=c_char), allocatable, target :: label
    label = c_string(name)
    options = c_stream_options(int(c_sizeof(options)), given_or(ordering, RILL_ORDERING_NONE), &
                               c_loc(label), given_or(priority, 0))
    stream%context = context
    call finish(c_stream_create(context%handle, options, stream%handle), stat, errmsg)
  end subroutine

  ! Other code's stream, such as OpenACC's. It must outlive this handle.
  subroutine rill_stream_borrow(context, native, stream, name, stat, errmsg)
    type(rill_context), intent(in) :: context
    type(c_ptr), intent(in) :: native
    type(rill_stream), intent(out) :: stream
    character(*), intent(in), optional :: name
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_stream_options) :: options
    character(:, kind=c_char), allocatable, target :: label
    label = c_string(name)
    options = c_stream_options(int(c_sizeof(options)), name=c_loc(label))
    stream%context = context
    call finish(c_stream_borrow(context%handle, native, options, stream%handle), stat, errmsg)
  end subroutine

  subroutine rill_stream_destroy(stream)
    type(rill_stream), intent(inout) :: stream
    call c_stream_destroy(stream%handle)
    stream = rill_stream()
  end subroutine

  ! The CUstream or hipStream_t, to keep.
  subroutine rill_stream_native(stream, native, stat, errmsg)
    type(rill_stream), intent(in) :: stream
    type(c_ptr), intent(out) :: native
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call finish(c_stream_native(stream%handle, native), stat, errmsg)
  end subroutine

  ! The same until rill_stream_end_loan, which lets rill order and track that work.
  subroutine rill_stream_begin_loan(stream, native, stat, errmsg)
    type(rill_stream), intent(in) :: stream
    type(c_ptr), intent(out) :: native
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call finish(c_stream_begin_loan(stream%handle, native), stat, errmsg)
  end subroutine

  subroutine rill_stream_end_loan(stream)
    type(rill_stream), intent(in) :: stream
    call c_stream_end_loan(stream%handle)
  end subroutine

  subroutine wait_for_event(stream, work, stat, errmsg)
    type(rill_stream), intent(in) :: stream
    type(rill_event), intent(in) :: work
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call finish(c_stream_wait_event(stream%handle, work%handle), stat, errmsg)
  end subroutine

  subroutine wait_for_stream(stream, work, stat, errmsg)
    type(rill_stream), intent(in) :: stream
    type(rill_stream), intent(in) :: work
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call finish(c_stream_wait_stream(stream%handle, work%handle), stat, errmsg)
  end subroutine

  subroutine rill_stream_ready(stream, ready, stat, errmsg)
    type(rill_stream), intent(in) :: stream
    logical, intent(out) :: ready
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    integer(c_int) :: answer
    answer = 0
    call finish(c_stream_ready(stream%handle, answer), stat, errmsg)
    ready = answer /= 0
  end subroutine

  subroutine rill_stream_synchronize(stream, timeout, stat, errmsg)
    type(rill_stream), intent(in) :: stream
    real, intent(in), optional :: timeout
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call finish(c_stream_synchronize(stream%handle, wait_for(timeout)), stat, errmsg)
  end subroutine

  subroutine rill_stream_allocate(stream, bytes, pointer, kind, stat, errmsg)
    type(rill_stream), intent(in) :: stream
    integer(c_size_t), intent(in) :: bytes
    type(c_ptr), intent(out) :: pointer
    integer, intent(in), optional :: kind
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    pointer = c_null_ptr
    call finish(c_stream_allocate(stream%handle, bytes, 0_c_size_t, &
                given_or(kind, RILL_MEMORY_DEVICE), pointer), stat, errmsg)
  end subroutine

  subroutine rill_stream_free(stream, pointer, stat, errmsg)
    type(rill_stream), intent(in) :: stream
    type(c_ptr), intent(in) :: pointer
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call finish(c_stream_free(stream%handle, pointer), stat, errmsg)
  end subroutine

  ! Declares a kernel's use of memory that was allocated on another stream.
  subroutine rill_stream_use(stream, pointer, stat, errmsg)
    type(rill_stream), intent(in) :: stream
    type(c_ptr), intent(in) :: pointer
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call finish(c_stream_use(stream%handle, c_span(pointer, 1)), stat, errmsg)
  end subroutine

  ! ---- Events

  subroutine rill_event_create(context, event, timing, stat, errmsg)
    type(rill_context), intent(in) :: context
    type(rill_event), intent(out) :: event
    logical, intent(in), optional :: timing
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_event_options) :: options
    options = c_event_options(int(c_sizeof(options)), flag(timing))
    call finish(c_event_create(context%handle, options, event%handle), stat, errmsg)
  end subroutine

  subroutine rill_event_destroy(event)
    type(rill_event), intent(inout) :: event
    call c_event_destroy(event%handle)
    event = rill_event()
  end subroutine

  subroutine rill_event_record(event, stream, stat, errmsg)
    type(rill_event), intent(in) :: event
    type(rill_stream), intent(in) :: stream
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call finish(c_event_record(event%handle, stream%handle), stat, errmsg)
  end subroutine

  subroutine rill_event_ready(event, ready, stat, errmsg)
    type(rill_event), intent(in) :: event
    logical, intent(out) :: ready
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    integer(c_int) :: answer
    answer = 0
    call finish(c_event_ready(event%handle, answer), stat, errmsg)
    ready = answer /= 0
  end subroutine

  subroutine rill_event_synchronize(event, timeout, stat, errmsg)
    type(rill_event), intent(in) :: event
    real, intent(in), optional :: timeout
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call finish(c_event_synchronize(event%handle, wait_for(timeout)), stat, errmsg)
  end subroutine

  subroutine rill_event_elapsed(start, stop, seconds, stat, errmsg)
    type(rill_event), intent(in) :: start, stop
    real(c_double), intent(out) :: seconds
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    integer(c_int64_t) :: nanoseconds
    nanoseconds = 0
    call finish(c_event_elapsed(start%handle, stop%handle, nanoseconds), stat, errmsg)
    seconds = real(nanoseconds, c_double)/1e9_c_double
  end subroutine

  ! ---- Graphs

  subroutine rill_stream_begin_capture(stream, mode, stat, errmsg)
    type(rill_stream), intent(in) :: stream
    integer, intent(in), optional :: mode
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call finish(c_stream_begin_capture(stream%handle, given_or(mode, RILL_CAPTURE_THIS_THREAD)), &
                stat, errmsg)
  end subroutine

  subroutine rill_stream_end_capture(stream, graph, stat, errmsg)
    type(rill_stream), intent(in) :: stream
    type(rill_graph), intent(out) :: graph
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call finish(c_stream_end_capture(stream%handle, graph%handle), stat, errmsg)
  end subroutine

  ! `id` names the capture, whoever began it.
  subroutine rill_stream_capture_status(stream, status, id, stat, errmsg)
    type(rill_stream), intent(in) :: stream
    integer, intent(out) :: status
    integer(c_int64_t), intent(out), optional :: id
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    integer(c_int64_t) :: found
    found = 0
    call finish(c_stream_capture_status(stream%handle, status, found), stat, errmsg)
    if (present(id)) id = found
  end subroutine

  ! Promises that no native graph of that capture runs again. The default is every capture so far.
  subroutine rill_context_release_capture(context, id, stat, errmsg)
    type(rill_context), intent(in) :: context
    integer(c_int64_t), intent(in), optional :: id
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    integer(c_int64_t) :: which
    which = -1
    if (present(id)) which = id
    call finish(c_context_release_capture(context%handle, which), stat, errmsg)
  end subroutine

  subroutine rill_graph_launch(graph, stream, stat, errmsg)
    type(rill_graph), intent(in) :: graph
    type(rill_stream), intent(in) :: stream
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call finish(c_graph_launch(graph%handle, stream%handle), stat, errmsg)
  end subroutine

  subroutine rill_graph_update(graph, source, stat, errmsg)
    type(rill_graph), intent(in) :: graph, source
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call finish(c_graph_update(graph%handle, source%handle), stat, errmsg)
  end subroutine

  subroutine rill_graph_destroy(graph)
    type(rill_graph), intent(inout) :: graph
    call c_graph_destroy(graph%handle)
    graph = rill_graph()
  end subroutine
end module
