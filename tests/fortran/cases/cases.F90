! The module rill, on the device that RILL_DEVICE names.
#define CHECK(condition) call check(condition, __LINE__)
module cases
  use, intrinsic :: iso_c_binding
  use, intrinsic :: iso_fortran_env
  use rill
  implicit none

  type(rill_context) :: gpu
  type(rill_stream) :: stream, other
  type(c_ptr) :: memory
  integer(int32), pointer :: x(:)
  integer :: calls = 0
  integer(c_int64_t), target :: gate(4)  ! a sem_t

  interface
    integer(c_int) function c_call(stream, body, release, user) bind(c, name='rill_stream_call')
      import
      type(c_ptr), value :: stream, user
      type(c_funptr), value :: body, release
    end function

    integer(c_int) function c_create(context, code) bind(c, name='rill_module_create')
      import
      type(c_ptr), value :: context
      type(c_ptr), intent(out) :: code
    end function

    integer(c_int) function c_define(code, name, body, user, sizes, count) &
        bind(c, name='rill_module_define')
      import
      type(c_ptr), value :: code, user
      character(kind=c_char), intent(in) :: name(*)
      type(c_funptr), value :: body
      integer(c_size_t), intent(in) :: sizes(*)
      integer(c_size_t), value :: count
    end function

    integer(c_int) function sem_init(semaphore, is_shared, count) bind(c)
      import
      type(c_ptr), value :: semaphore
      integer(c_int), value :: is_shared, count
    end function

    subroutine sem_wait(semaphore) bind(c)
      import
      type(c_ptr), value :: semaphore
    end subroutine

    subroutine sem_post(semaphore) bind(c)
      import
      type(c_ptr), value :: semaphore
    end subroutine

    type(c_ptr) function dlopen(path, flags) bind(c)
      import
      character(kind=c_char), intent(in) :: path(*)
      integer(c_int), value :: flags
    end function
  end interface

contains

  subroutine check(holds, line)
    logical, intent(in) :: holds
    integer, intent(in) :: line
    if (holds) return
    print *, 'failed at line', line
    error stop
  end subroutine

  function downloaded() result(values)
    integer(int32) :: values(size(x))
    values = -1
    call rill_stream_copy_blocking(stream, values, x, timeout=20.0)
  end function

  subroutine any_rank_and_kind()
    complex(real64), pointer :: z(:, :, :)
    complex(real64), target :: back(2, 3, 4)
    integer(int8), pointer :: bytes(:, :)
    integer(int8) :: small(6)
    real(real32), pointer :: scalar
    real(real32) :: value, none(0:-1), nothing(0)
    call c_f_pointer(memory, z, shape(back))
    call rill_stream_fill(stream, z, (1.0_real64, 2.0_real64))
    call rill_stream_fill(stream, z(:, :, 2), (3.0_real64, 4.0_real64))
    call rill_stream_copy(stream, back, z)
    call rill_stream_synchronize(stream)
    CHECK(count(back == (3, 4)) == 6 .and. back(2, 3, 4) == (1, 2))
    call c_f_pointer(memory, bytes, [2, 3])
    call rill_stream_copy(stream, bytes, int([1, 2, 3, 4, 5, 6], int8))
    call rill_stream_copy_blocking(stream, small, bytes)
    CHECK(sum(small) == 21)
    call c_f_pointer(memory, scalar)
    call rill_stream_copy(stream, scalar, 1.5_real32)
    call rill_stream_copy_blocking(stream, value, scalar)
    CHECK(value == 1.5)
    call rill_stream_copy_blocking(stream, nothing, none)
    call rill_stream_fill(stream, x(3:2), 1)
    call rill_stream_copy(stream, x(1:0), [integer(int32) ::])
  end subroutine

  ! A graph runs after both calls have returned, and after the array has changed.
  subroutine when_an_upload_reads()
    integer(int32), target :: values(2)
    type(rill_graph) :: graph
    values = 1
    call rill_stream_begin_capture(stream)
    call rill_stream_copy(stream, x(1:2), values)
    call rill_stream_copy_unowned(stream, x(3:4), values)
    call rill_stream_end_capture(stream, graph)
    values = 2
    call rill_graph_launch(graph, stream)
    CHECK(all(downloaded() == [1, 1, 2, 2]))
    call rill_graph_destroy(graph)
  end subroutine

  ! A host function holds the stream until sem_post.
  subroutine close_gate()
    CHECK(sem_init(c_loc(gate), 0, 0) == 0)
    CHECK(c_call(stream%handle, c_funloc(sem_wait), c_null_funptr, c_loc(gate)) == RILL_OK)
  end subroutine

  subroutine download_into(n, to)
    integer, intent(in) :: n
    integer(int32), intent(inout), target :: to(n)
    call rill_stream_copy(stream, to, x)
  end subroutine

  subroutine plain_copies_are_in_order()
    integer(int32), target :: table(2, 4), values(4)
    type(rill_graph) :: graph
    integer :: stat
    table = 0
    call rill_stream_fill(stream, x, 7)
    call download_into(4, table(1, :))  ! through a temporary
    CHECK(all(table(1, :) == 7) .and. all(table(2, :) == 0))
    call close_gate()
    values = 0
    call rill_stream_copy_unowned(stream, values(4:1:-1), x)
    CHECK(all(values == 0))
    call sem_post(c_loc(gate))
    call rill_stream_copy(stream, x(1:2), values(3:4))
    CHECK(all(downloaded() == 7))
    call rill_stream_begin_capture(stream)
    call rill_stream_copy(stream, values, x, stat)
    call rill_stream_end_capture(stream, graph)
    call rill_graph_destroy(graph)
    CHECK(stat == RILL_ERROR_CAPTURE)
  end subroutine

  subroutine sections()
    integer(int32), pointer :: u(:, :, :)
    integer(int32), target :: model(6, 5, 4), back(6, 5, 4), face(5, 4)
    integer :: i
    call c_f_pointer(memory, u, shape(model))
    model = reshape([(i, i=1, size(model))], shape(model))
    call rill_stream_copy(stream, u, model)
    call rill_stream_copy(stream, face, u(2, :, :))
    CHECK(all(face == model(2, :, :)))
    call rill_stream_copy(stream, u(1, :, :), u(5, :, :))
    model(1, :, :) = model(5, :, :)
    call rill_stream_fill(stream, u(2:5, 2:4, 2:3), -1)
    model(2:5, 2:4, 2:3) = -1
    call rill_stream_copy(stream, u(1:3, 1:2, 4), face(5:3:-2, 2:4))
    model(1:3, 1:2, 4) = reshape(face(5:3:-2, 2:4), [3, 2])
    call rill_stream_copy(stream, u(1:4, :, 1), transpose(face))
    model(1:4, :, 1) = transpose(face)
    call rill_stream_copy(stream, u(:, 5, :), u(6:1:-1, 5, :))
    model(:, 5, :) = model(6:1:-1, 5, :)
    call rill_stream_copy_blocking(stream, back(6:1:-1, :, :), u)
    CHECK(all(back(6:1:-1, :, :) == model))
  end subroutine

  subroutine components()
    type :: particle
      integer(int32) :: x, y, z
    end type
    type(particle), pointer :: on_device(:)
    integer(int32), pointer :: as_table(:, :)
    integer(int32) :: back(4)
    integer :: stats(3)
#if defined(__GFORTRAN__) && __GNUC__ > 12
    print *, 'skipped: this gfortran may pack a component before rill sees it'
    return
#endif
    call c_f_pointer(memory, on_device, [4])
    call c_f_pointer(memory, as_table, [3, 4])
    call rill_stream_fill(stream, as_table, 0)
    call rill_stream_fill(stream, on_device%x, 9, stats(1))
    call rill_stream_copy(stream, on_device%y, [1, 2, 3, 4], stats(2))
    call rill_stream_copy_blocking(stream, back, on_device%y, stat=stats(3))
    CHECK(c_associated(c_loc(on_device), memory))
#ifdef __GFORTRAN__
    CHECK(all(stats == RILL_ERROR_INVALID_ARGUMENT))
#else
    CHECK(all(stats == RILL_OK) .and. all(back == [1, 2, 3, 4]))
    call rill_stream_copy(stream, back, as_table(1, :))
    CHECK(all(back == 9))
#endif
  end subroutine

  integer(c_int) function affine_on_host(shape, arguments, user) bind(c)
    type(c_ptr), value :: shape, user
    type(c_ptr), intent(in) :: arguments(4)
    type(c_ptr), pointer :: address
    integer(int32), pointer :: values(:), count, scale, offset
    call c_f_pointer(arguments(1), address)
    call c_f_pointer(arguments(2), count)
    call c_f_pointer(arguments(3), scale)
    call c_f_pointer(arguments(4), offset)
    call c_f_pointer(address, values, [count])
    values = values*scale + offset
    affine_on_host = merge(0, 1, c_associated(shape) .and. .not. c_associated(user))
  end function

  subroutine launches()
    type(rill_module) :: code
    type(rill_kernel) :: affine
    character(300) :: image, message
    integer(c_int), parameter :: now_and_global = int(z'102')
    integer :: stat, at
    call get_environment_variable('RILL_TEST_IMAGE', image)
    if (image /= '') then
      ! The software HSA layer runs a twin of the kernel that was built for the host.
      at = index(image, '.hsaco')
      if (at > 0) CHECK(c_associated(dlopen(image(:at)//'soft-hsa.so'//c_null_char, now_and_global)))
      call rill_module_load_file(gpu, image, code)
    else
      CHECK(c_create(gpu%handle, code%handle) == RILL_OK)
      stat = c_define(code%handle, 'affine'//c_null_char, c_funloc(affine_on_host), c_null_ptr, &
                      int([8, 4, 4, 4], c_size_t), 4_c_size_t)
    end if
    call rill_module_kernel(code, 'affine', affine)
    call rill_stream_fill(stream, x, 1)
    call rill_stream_launch(stream, affine, [1], [3, 1], &
                            [rill_argument(x(2:)), rill_argument(3), rill_argument(10), rill_argument(2)])
    call rill_stream_launch(stream, affine, [1], [1], &
                            [rill_argument(x), rill_argument(1), rill_argument(5), rill_argument(0)])
    CHECK(all(downloaded() == [5, 12, 12, 12]))
    call rill_stream_launch(stream, affine, [1], [1], [rill_argument(x(::2))], stat=stat, errmsg=message)
    CHECK(index(message, 'argument 1 has gaps') > 0)
    call rill_stream_launch(stream, affine, [-1], [1], [rill_argument(x)], stat=stat)
    CHECK(stat == RILL_ERROR_INVALID_ARGUMENT)
    call rill_module_destroy(code)
    if (index(image, '.hsaco') > 0) return  ! some of the HIP runtimes here have no working HIPRTC
    call rill_module_compile(gpu, 'nonsense', code, stat)
    CHECK(stat == RILL_ERROR_COMPILATION .or. stat == RILL_ERROR_UNSUPPORTED)
  end subroutine

  subroutine ranks_and_captures()
    type(rill_context) :: own
    type(rill_graph) :: graph
    integer(c_int64_t) :: id
    integer :: status, stat
    call rill_context_open_for_rank(own)
    CHECK(c_associated(own%handle, gpu%handle))
    call rill_context_open_for_rank(own, -1, stat)
    CHECK(stat == RILL_ERROR_INVALID_ARGUMENT)
    call rill_stream_begin_capture(stream)
    call rill_stream_fill(stream, x, 1)
    call rill_stream_capture_status(stream, status, id)
    CHECK(status == RILL_CAPTURE_ACTIVE .and. id /= 0)
    call rill_stream_end_capture(stream, graph)
    call rill_graph_destroy(graph)
    call rill_context_release_capture(gpu, id)
    call rill_context_release_capture(gpu)
  end subroutine

  subroutine mistakes()
    integer(int32), target :: wide(8)
    integer(int32), pointer :: nothing(:)
    type(rill_stream) :: empty
    character(200) :: message
    integer :: stat
    wide = 0
    call rill_stream_copy(stream, x, wide, stat, message)
    CHECK(message == 'copy: the destination has 4 elements and the source 8')
    call rill_stream_copy(stream, x, [1.0, 2.0, 3.0, 4.0], stat, message)
    CHECK(index(message, 'differ in type') > 0)
    nullify (nothing)
    call rill_stream_fill(stream, nothing, 0, stat, message)
    CHECK(index(message, 'not associated') > 0)
    call rill_stream_free(stream, c_loc(wide), stat, message)
    CHECK(index(message, 'did not allocate') > 0)
    call rill_stream_synchronize(empty, stat=stat)
    CHECK(stat == RILL_ERROR_INVALID_HANDLE)
    message = 'as it was'
    call rill_stream_synchronize(stream, stat=stat, errmsg=message)
    CHECK(stat == RILL_OK .and. message == 'as it was')
  end subroutine

  subroutine body()
    calls = calls + 1
    call rill_stream_fill(stream, x, calls)
  end subroutine

  subroutine loops()
    type(rill_loop) :: loop
    integer :: step
    call rill_loop_create(stream, loop, RILL_LOOP_GRAPH)
    call rill_loop_run(loop, body)
    do step = 1, 5
      call rill_loop_run(loop, body, key=mod(step, 2))
    end do
    CHECK(all(downloaded() == 6) .and. calls == 6)
    call rill_loop_destroy(loop)
  end subroutine

  subroutine count_call(user, stat)
    type(c_ptr), intent(in) :: user
    integer, intent(in) :: stat
    integer, pointer :: counter
    call c_f_pointer(user, counter)
    if (stat == RILL_OK) counter = counter + 1
  end subroutine

  subroutine events_and_completion()
    type(rill_event) :: start, stop
    type(rill_completion_queue) :: queue
    type(rill_stream) :: borrowed
    type(c_ptr) :: native
    integer, target, volatile :: counter
    real(c_double) :: seconds
    logical :: ready
    call rill_event_create(gpu, start, timing=.true.)
    call rill_event_create(gpu, stop, timing=.true.)
    call rill_stream_wait(other, stream)
    call rill_stream_native(other, native)
    call rill_stream_borrow(gpu, native, borrowed)
    call rill_event_record(start, borrowed)
    call rill_stream_fill(borrowed, x, 9)
    call rill_event_record(stop, other)
    call rill_stream_wait(stream, stop)
    counter = 0
    call rill_completion_queue_create(queue)
    call rill_completion_queue_after(queue, stream, count_call, c_loc(counter))
    call rill_completion_queue_after(queue, stop, count_call, c_loc(counter))
    call rill_completion_queue_synchronize(queue, 20.0)
    call rill_event_ready(stop, ready)
    call rill_event_elapsed(start, stop, seconds)
    CHECK(counter == 2 .and. ready .and. seconds < 20)
    CHECK(all(downloaded() == 9))
    call rill_completion_queue_destroy(queue)
    call rill_event_destroy(start)
    call rill_event_destroy(stop)
    call rill_stream_destroy(borrowed)
  end subroutine
end module

program run_cases
  use cases
  implicit none
  call rill_context_open(gpu)
  call rill_stream_create(gpu, stream, 'main')
  call rill_stream_create(gpu, other, priority=1)
  call rill_stream_allocate(stream, 1024_c_size_t, memory)
  call c_f_pointer(memory, x, [4])
  call any_rank_and_kind()
  call when_an_upload_reads()
  call plain_copies_are_in_order()
  call sections()
  call components()
  call launches()
  call ranks_and_captures()
  call mistakes()
  call loops()
  call events_and_completion()
  call rill_stream_free(stream, memory)
  call rill_stream_destroy(stream)
  call rill_stream_destroy(other)
  call rill_context_trim(gpu)
  print '(4a)', 'all passed with rill ', rill_version(), ' on ', rill_context_id(gpu)
end program
