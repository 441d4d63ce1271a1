! Where the elements of an array of any type and rank are, found without reading any.
!
! gfortran has no right way to pass a component's section, such as particles%x. It packs the section
! for a dummy of the same type, which reads device memory on the host. For a BIND(C) procedure it
! moves the caller's pointer. For CLASS(*), gfortran 12 does neither, but leaves out the component's
! offset. So the dummies are CLASS(*), and such a section is refused. gfortran 16 packs for those
! too.
module rill_arrays
  use, intrinsic :: iso_c_binding
  use rill_c
  implicit none
  private
  public :: array_view, view_of, has_gaps, have_one_type

  integer, parameter :: most_axes = 15

  type, bind(c) :: array_view
    integer(c_size_t) :: count, element_bytes, rank
    type(c_ptr) :: address = c_null_ptr  ! null if the compiler does not tell
    type(c_axis) :: axes(most_axes) = c_axis(0, 0)  ! in C's order
  end type

#ifdef __GFORTRAN__
  ! Its array descriptor since version 8. A CLASS(*) argument begins with one.
  type, bind(c) :: descriptor
    type(c_ptr) :: address
    integer(c_size_t) :: offset, element_bytes, other_properties, span
    integer(c_intptr_t) :: stride_and_bounds(3, most_axes)
  end type

  abstract interface
    subroutine takes_any_array(array, view)
      import
      class(*), intent(in), target :: array(..)
      type(array_view), intent(inout) :: view
    end subroutine
  end interface
#else
  interface
    ! ISO_Fortran_binding's. The indices count from 0.
    type(c_ptr) function address_of(array, indices) bind(c, name='CFI_address')
      import
      type(*), intent(in), target :: array(..)
      integer(c_intptr_t), intent(in) :: indices(*)
    end function
  end interface
#endif

contains

#ifdef __GFORTRAN__
  subroutine read_descriptor(array, view) bind(c, name='')
    type(descriptor), intent(in) :: array
    type(array_view), intent(inout) :: view
    if (view%rank > 0 .and. any([array%element_bytes, array%span] /= view%element_bytes)) return
    view%address = array%address
    view%axes(view%rank:1:-1)%stride = array%stride_and_bounds(1, :view%rank)*view%element_bytes
  end subroutine

  subroutine locate(array, view)
    class(*), intent(in), target :: array(..)
    type(array_view), intent(inout) :: view
    procedure(takes_any_array), pointer :: as_descriptor
    call c_f_procpointer(c_funloc(read_descriptor), as_descriptor)
    call as_descriptor(array, view)
  end subroutine
#else
  subroutine locate(array, view)
    class(*), intent(in), target :: array(..)
    type(array_view), intent(inout) :: view
    integer(c_intptr_t) :: indices(most_axes)
    integer :: axis
    indices = 0
    view%address = address_of(array, indices)
    do axis = 1, rank(array)
      associate (own => view%axes(rank(array) + 1 - axis))
        indices(axis) = min(own%size - 1, 1_c_size_t)
        own%stride = transfer(address_of(array, indices), own%stride) - &
                     transfer(view%address, own%stride)
        indices(axis) = 0
      end associate
    end do
  end subroutine
#endif

  ! The count of an assumed-size array is negative.
  type(array_view) function view_of(array) result(view)
    class(*), intent(in), target :: array(..)
    integer :: axis
    view%count = size(array, kind=c_size_t)
    view%element_bytes = storage_size(array)/8
    view%rank = rank(array)
    if (view%count <= 0) return
    do axis = 1, rank(array)
      view%axes(rank(array) + 1 - axis)%size = size(array, axis, c_size_t)
    end do
    call locate(array, view)
  end function

  logical function has_gaps(view)
    type(array_view), intent(in) :: view
    integer(c_size_t) :: axis, bytes
    has_gaps = view%count > 0 .and. .not. c_associated(view%address)
    bytes = view%element_bytes
    do axis = view%rank, 1, -1
      if (view%axes(axis)%size > 1 .and. view%axes(axis)%stride /= bytes) has_gaps = .true.
      bytes = bytes*view%axes(axis)%size
    end do
  end function

  ! Only the first argument of SAME_TYPE_AS may have an assumed rank.
  logical function have_one_type(a, b) result(same)
    class(*), intent(in) :: a(..), b(..)
    same = .true.
    select rank (b)
    rank (0); same = same_type_as(a, b)
    rank (1); same = same_type_as(a, b)
    rank (2); same = same_type_as(a, b)
    rank (3); same = same_type_as(a, b)
    rank (4); same = same_type_as(a, b)
    rank (5); same = same_type_as(a, b)
    rank (6); same = same_type_as(a, b)
    rank (7); same = same_type_as(a, b)
    rank (8); same = same_type_as(a, b)
    rank (9); same = same_type_as(a, b)
    rank (10); same = same_type_as(a, b)
    rank (11); same = same_type_as(a, b)
    rank (12); same = same_type_as(a, b)
    rank (13); same = same_type_as(a, b)
    rank (14); same = same_type_as(a, b)
    rank (15); same = same_type_as(a, b)
    end select
  end function
end module
