! Copies and fills, whatever the arrays' type.
module rill_transfers
  use, intrinsic :: iso_c_binding
  use rill_arrays
  use rill_c
  use rill_handles
  implicit none

  ! When a copy touches pageable memory.
  integer, parameter :: plain = 1, in_order = 2, blocking = 3

contains

  ! As with cudaMemcpyAsync, it is done with pageable memory when it returns.
  subroutine rill_stream_copy(stream, to, from, stat, errmsg)
    type(rill_stream), intent(in) :: stream
    class(*), intent(inout), target :: to(..)
    class(*), intent(in), target :: from(..)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    if (types_differ(to, from, stat, errmsg)) return
    call copy_views(stream, view_of(to), view_of(from), plain, stat=stat, errmsg=errmsg)
  end subroutine

  subroutine rill_stream_copy_blocking(stream, to, from, timeout, stat, errmsg)
    type(rill_stream), intent(in) :: stream
    class(*), intent(inout), target :: to(..)
    class(*), intent(in), target :: from(..)
    real, intent(in), optional :: timeout
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    if (types_differ(to, from, stat, errmsg)) return
    call copy_views(stream, view_of(to), view_of(from), blocking, timeout, stat, errmsg)
  end subroutine

  logical function types_differ(to, from, stat, errmsg)
    class(*), intent(in) :: to(..), from(..)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    types_differ = .not. have_one_type(to, from)
    if (types_differ) call fail(RILL_ERROR_INVALID_ARGUMENT, &
                                'copy: the destination and the source differ in type', stat, errmsg)
  end function

  logical function is_lost(view, role, stat, errmsg)
    type(array_view), intent(in) :: view
    character(*), intent(in) :: role
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    is_lost = view%count > 0 .and. .not. c_associated(view%address)
    if (is_lost) call fail(RILL_ERROR_INVALID_ARGUMENT, role//' is not associated, or is in an '// &
                           'array of a derived type, where gfortran does not tell its address; '// &
                           'view that memory as an array of numbers, and take a section', stat, errmsg)
  end function

  logical function is_missing(is_associated, stat, errmsg)
    logical, intent(in) :: is_associated
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    is_missing = .not. is_associated
    if (is_missing) &
      call fail(RILL_ERROR_INVALID_ARGUMENT, 'an array pointer is not associated', stat, errmsg)
  end function

  ! The result points into `view`.
  type(c_array) function array_of(view)
    type(array_view), intent(in), target :: view
    array_of = c_array(c_span(view%address, view%element_bytes), c_loc(view%axes), view%rank)
    if (view%count <= 0) array_of%rank = 1  ! whose size is 0
  end function

  integer(c_int) function kind_of(stream, view) result(kind)
    type(rill_stream), intent(in) :: stream
    type(array_view), intent(in) :: view
    ! The copy itself meets any error again, and names it.
    if (c_context_memory_kind(stream%context%handle, view%address, kind) /= RILL_OK) &
      kind = RILL_MEMORY_UNKNOWN
  end function

  subroutine copy_views(stream, to, from, way, timeout, stat, errmsg)
    type(rill_stream), intent(in) :: stream
    type(array_view), intent(in), target :: to, from
    integer, intent(in) :: way
    real, intent(in), optional :: timeout
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_wait_options), target :: wait
    type(c_copy_options) :: options
    ! gfortran gives an empty array with the bounds 0:-1 the negative size of an assumed-size one.
    ! The other side tells them apart, and so does a POINTER dummy, which takes only the first.
    if (min(to%count, from%count) < 0 .and. max(to%count, from%count) /= 0 .and. &
        way /= in_order) then
      call fail(RILL_ERROR_INVALID_ARGUMENT, &
                'copy: an array has an assumed size; give a section of it', stat, errmsg)
      return
    end if
    if (is_lost(to, 'copy: the destination', stat, errmsg)) return
    if (is_lost(from, 'copy: the source', stat, errmsg)) return
    wait = wait_for(timeout)
    options = c_copy_options(int(c_sizeof(options)), flag(way == blocking), &
                             RILL_HOST_IN_ORDER, wait=c_loc(wait))
    ! Pageable memory may be a temporary of the compiler's, which no stream and no graph may keep.
    if (way == plain .and. to%count > 0) then
      if (kind_of(stream, to) == RILL_MEMORY_ORDINARY) then
        options%blocking = 1
      else if (kind_of(stream, from) == RILL_MEMORY_ORDINARY) then
        options%host_access = RILL_HOST_SNAPSHOT
      end if
    end if
    call finish(c_stream_copy_array(stream%handle, array_of(to), array_of(from), options), &
                stat, errmsg)
  end subroutine

  subroutine fill_view(stream, to, value, stat, errmsg)
    type(rill_stream), intent(in) :: stream
    type(array_view), intent(in), target :: to
    type(c_ptr), intent(in) :: value
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    if (is_lost(to, 'fill: the destination', stat, errmsg)) return
    call finish(c_stream_fill_array(stream%handle, array_of(to), value), stat, errmsg)
  end subroutine
end module
