! The handles, and what every procedure of the module rill shares: errors, timeouts and strings.
module rill_handles
  use, intrinsic :: iso_c_binding
  use rill_c
  implicit none

  ! Assignment copies a handle, not its object. `handle` is the C API's, for kernels in C or C++.
  type :: rill_context
    type(c_ptr) :: handle = c_null_ptr
  end type

  type :: rill_stream
    type(c_ptr) :: handle = c_null_ptr
    type(rill_context) :: context = rill_context()
  end type

  type :: rill_event
    type(c_ptr) :: handle = c_null_ptr
  end type

  type :: rill_graph
    type(c_ptr) :: handle = c_null_ptr
  end type

  type :: rill_loop
    type(c_ptr) :: handle = c_null_ptr
  end type

  type :: rill_completion_queue
    type(c_ptr) :: handle = c_null_ptr
  end type

contains

  subroutine fail(status, message, stat, errmsg)
    integer, intent(in) :: status
    character(*), intent(in) :: message
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    if (.not. present(stat)) error stop 'rill: '//message
    stat = status
    if (present(errmsg)) errmsg = message
  end subroutine

  ! Ends a procedure with the status of its call.
  subroutine finish(status, stat, errmsg)
    integer(c_int), intent(in) :: status
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_error), pointer :: error
    if (present(stat)) stat = status
    if (status == RILL_OK) return
    call c_f_pointer(c_last_error(), error)
    call fail(status, string_at(error%message), stat, errmsg)
  end subroutine

  function string_at(address) result(string)
    type(c_ptr), intent(in) :: address
    character(:), allocatable :: string
    character(kind=c_char), pointer :: letters(:)
    integer :: length
    call c_f_pointer(address, letters, [huge(0)])
    length = 0
    do while (letters(length + 1) /= c_null_char)
      length = length + 1
    end do
    allocate (character(length) :: string)
    string = transfer(letters(1:length), string)
  end function

  function c_string(given) result(string)
    character(*), intent(in), optional :: given
    character(:, kind=c_char), allocatable :: string
    string = c_null_char
    if (present(given)) string = trim(given)//c_null_char
  end function

  integer(c_int) function given_or(given, default)
    integer, intent(in), optional :: given
    integer, intent(in) :: default
    given_or = default
    if (present(given)) given_or = given
  end function

  integer(c_int32_t) function flag(given)
    logical, intent(in), optional :: given
    flag = 0
    if (present(given)) flag = merge(1, 0, given)
  end function

  ! `timeout` is in seconds.
  type(c_wait_options) function wait_for(timeout) result(wait)
    real, intent(in), optional :: timeout
    wait = c_wait_options(size=int(c_sizeof(wait)))
    if (present(timeout)) wait%timeout_ns = int(min(max(timeout*1e9, 1.0), 1e18), c_int64_t)
  end function
end module
