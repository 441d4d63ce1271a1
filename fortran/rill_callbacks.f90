! Loops and completion queues, which call the program's procedures.
module rill_callbacks
  use, intrinsic :: iso_c_binding
  use rill_c
  use rill_handles
  implicit none
  private
  public :: rill_loop_body, rill_continuation, rill_flush_step
  public :: rill_loop_create, rill_loop_destroy, rill_loop_run
  public :: rill_completion_queue_create, rill_completion_queue_destroy, rill_completion_queue_after
  public :: rill_completion_queue_poll, rill_completion_queue_synchronize

  abstract interface
    subroutine rill_loop_body()
    end subroutine

    ! `stat` is RILL_OK, or the device's error.
    subroutine rill_continuation(user, stat)
      import :: c_ptr
      type(c_ptr), intent(in) :: user
      integer, intent(in) :: stat
    end subroutine
  end interface

  interface rill_completion_queue_after
    module procedure after_stream, after_event
  end interface

  type :: closure
    procedure(rill_loop_body), pointer, nopass :: body => null()
    procedure(rill_continuation), pointer, nopass :: continuation => null()
    type(c_ptr) :: user = c_null_ptr
  end type

contains

  subroutine rill_loop_create(stream, loop, mode, stat, errmsg)
    type(rill_stream), intent(in) :: stream
    type(rill_loop), intent(out) :: loop
    integer, intent(in), optional :: mode
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_loop_options) :: options
    options = c_loop_options(int(c_sizeof(options)), given_or(mode, RILL_LOOP_AUTO))
    call finish(c_loop_create(stream%handle, options, loop%handle), stat, errmsg)
  end subroutine

  subroutine rill_loop_destroy(loop)
    type(rill_loop), intent(inout) :: loop
    call c_loop_destroy(loop%handle)
    loop = rill_loop()
  end subroutine

  recursive integer(c_int) function enter_body(address) bind(c, name='')
    type(c_ptr), value :: address
    type(closure), pointer :: given
    call c_f_pointer(address, given)
    call given%body()
    enter_body = 0
  end function

  ! Calls `body` once. A key names a kind of step, and never changes a result.
  recursive subroutine rill_loop_run(loop, body, key, stat, errmsg)
    type(rill_loop), intent(in) :: loop
    procedure(rill_loop_body) :: body
    integer, intent(in), optional, target :: key
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(closure), target :: given
    given%body => body
    if (present(key)) then
      call finish(c_loop_run_keyed(loop%handle, c_loc(key), storage_size(key, c_size_t)/8, &
                                   c_funloc(enter_body), c_loc(given)), stat, errmsg)
    else
      call finish(c_loop_run(loop%handle, c_funloc(enter_body), c_loc(given)), stat, errmsg)
    end if
  end subroutine

  subroutine rill_flush_step(stat, errmsg)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call finish(c_flush_step(), stat, errmsg)
  end subroutine

  subroutine rill_completion_queue_create(queue, background, stat, errmsg)
    type(rill_completion_queue), intent(out) :: queue
    logical, intent(in), optional :: background
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_completion_queue_options) :: options
    options = c_completion_queue_options(int(c_sizeof(options)), flag(background))
    call finish(c_completion_queue_create(options, queue%handle), stat, errmsg)
  end subroutine

  subroutine rill_completion_queue_destroy(queue)
    type(rill_completion_queue), intent(inout) :: queue
    call c_completion_queue_destroy(queue%handle)
    queue = rill_completion_queue()
  end subroutine

  recursive subroutine enter_continuation(failure, address) bind(c, name='')
    type(c_ptr), value :: failure, address
    type(closure), pointer :: given
    type(c_error), pointer :: error
    integer :: status
    status = RILL_OK
    if (c_associated(failure)) then
      call c_f_pointer(failure, error)
      status = error%status
    end if
    call c_f_pointer(address, given)
    call given%continuation(given%user, status)
    deallocate (given)
  end subroutine

  subroutine after_stream(queue, work, continuation, user, stat, errmsg)
    type(rill_completion_queue), intent(in) :: queue
    type(rill_stream), intent(in) :: work
    procedure(rill_continuation) :: continuation
    type(c_ptr), intent(in), optional :: user
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call add(c_completion_queue_after_stream, queue, work%handle, continuation, user, stat, errmsg)
  end subroutine

  subroutine after_event(queue, work, continuation, user, stat, errmsg)
    type(rill_completion_queue), intent(in) :: queue
    type(rill_event), intent(in) :: work
    procedure(rill_continuation) :: continuation
    type(c_ptr), intent(in), optional :: user
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call add(c_completion_queue_after_event, queue, work%handle, continuation, user, stat, errmsg)
  end subroutine

  subroutine add(after, queue, work, continuation, user, stat, errmsg)
    procedure(c_completion_queue_after_stream) :: after
    type(rill_completion_queue), intent(in) :: queue
    type(c_ptr), intent(in) :: work
    procedure(rill_continuation) :: continuation
    type(c_ptr), intent(in), optional :: user
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(closure), pointer :: given
    integer(c_int) :: status
    allocate (given)
    given%continuation => continuation
    if (present(user)) given%user = user
    status = after(queue%handle, work, c_funloc(enter_continuation), c_loc(given))
    if (status /= RILL_OK) deallocate (given)
    call finish(status, stat, errmsg)
  end subroutine

  subroutine rill_completion_queue_poll(queue, pending, stat, errmsg)
    type(rill_completion_queue), intent(in) :: queue
    integer, intent(out), optional :: pending
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    integer(c_size_t) :: count
    count = 0
    call finish(c_completion_queue_poll(queue%handle, count), stat, errmsg)
    if (present(pending)) pending = int(count)
  end subroutine

  subroutine rill_completion_queue_synchronize(queue, timeout, stat, errmsg)
    type(rill_completion_queue), intent(in) :: queue
    real, intent(in), optional :: timeout
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call finish(c_completion_queue_synchronize(queue%handle, wait_for(timeout)), stat, errmsg)
  end subroutine
end module
