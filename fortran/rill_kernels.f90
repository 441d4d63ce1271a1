! Modules, and launches of their kernels.
module rill_kernels
  use, intrinsic :: iso_c_binding
  use rill_arrays
  use rill_c
  use rill_handles
  implicit none
  private
  public :: rill_module, rill_kernel, rill_kernel_argument, rill_argument
  public :: rill_module_load_file, rill_module_compile, rill_module_kernel, rill_module_destroy
  public :: rill_stream_launch

  type :: rill_module
    type(c_ptr) :: handle = c_null_ptr
  end type

  ! It lasts as long as its module.
  type :: rill_kernel
    type(c_ptr) :: handle = c_null_ptr
  end type

  ! What rill_argument gives.
  type :: rill_kernel_argument
    integer(c_int8_t) :: value(64) = 0_c_int8_t
    integer(c_size_t) :: bytes = 0  ! 0 for what cannot be an argument
  end type

contains

  ! A scalar gives its value, and an array its address.
  type(rill_kernel_argument) function rill_argument(given) result(argument)
    class(*), intent(in), target :: given(..)
    type(array_view) :: view
    integer(c_int8_t), pointer :: bytes(:)
    view = view_of(given)
    if (view%rank == 0 .and. view%element_bytes <= size(argument%value)) then
      argument%bytes = view%element_bytes
      call c_f_pointer(view%address, bytes, [argument%bytes])
      argument%value(:argument%bytes) = bytes
    else if (view%rank > 0 .and. view%count >= 0 .and. .not. has_gaps(view)) then
      argument%bytes = c_sizeof(view%address)
      argument%value(:argument%bytes) = transfer(view%address, argument%value)
    end if
  end function

  ! Loads PTX, a cubin, a fatbin or an hsaco.
  subroutine rill_module_load_file(context, path, code, stat, errmsg)
    type(rill_context), intent(in) :: context
    character(*), intent(in) :: path
    type(rill_module), intent(out) :: code
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call finish(c_module_load_file(context%handle, c_string(path), code%handle), stat, errmsg)
  end subroutine

  ! Compiles CUDA or HIP source, whose kernels are extern "C".
  subroutine rill_module_compile(context, source, code, stat, errmsg)
    type(rill_context), intent(in) :: context
    character(*), intent(in) :: source
    type(rill_module), intent(out) :: code
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call finish(c_module_compile(context%handle, c_string(source), c_null_ptr, code%handle), &
                stat, errmsg)
  end subroutine

  subroutine rill_module_kernel(code, name, kernel, stat, errmsg)
    type(rill_module), intent(in) :: code
    character(*), intent(in) :: name
    type(rill_kernel), intent(out) :: kernel
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call finish(c_module_kernel(code%handle, c_string(name), kernel%handle), stat, errmsg)
  end subroutine

  subroutine rill_module_destroy(code)
    type(rill_module), intent(inout) :: code
    call c_module_destroy(code%handle)
    code = rill_module()
  end subroutine

  ! `grid` and `block` have 1 to 3 sizes each.
  subroutine rill_stream_launch(stream, kernel, grid, block, arguments, shared_bytes, stat, errmsg)
    type(rill_stream), intent(in) :: stream
    type(rill_kernel), intent(in) :: kernel
    integer, intent(in) :: grid(:), block(:)
    type(rill_kernel_argument), intent(in), target :: arguments(:)
    integer, intent(in), optional :: shared_bytes
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_launch_shape) :: launch
    type(c_ptr) :: values(size(arguments))
    integer(c_size_t) :: sizes(size(arguments))
    character(100) :: message
    integer :: i
    if (any([size(grid), size(block)] < 1) .or. any([size(grid), size(block)] > 3) .or. &
        any([grid, block, given_or(shared_bytes, 0)] < 0)) then
      call fail(RILL_ERROR_INVALID_ARGUMENT, &
                'launch: a grid or a block has 1 to 3 sizes, and no size is negative', stat, errmsg)
      return
    end if
    do i = 1, size(arguments)
      values(i) = c_loc(arguments(i)%value)
      sizes(i) = arguments(i)%bytes
      if (sizes(i) > 0) cycle
      write (message, '(a, i0, a)') 'launch: argument ', i, &
        ' has gaps or an assumed size, or is a value of over 64 bytes'
      call fail(RILL_ERROR_INVALID_ARGUMENT, trim(message), stat, errmsg)
      return
    end do
    launch = c_launch_shape(int(c_sizeof(launch)), 1, 1, given_or(shared_bytes, 0))
    launch%grid(:size(grid)) = grid
    launch%block(:size(block)) = block
    call finish(c_stream_launch(stream%handle, kernel%handle, launch, c_null_ptr, values, sizes, &
                                size(sizes, kind=c_size_t)), stat, errmsg)
  end subroutine
end module
