! ring.cpp in Fortran, through mpif.h, the mpi module (-DMODULE) or the mpi_f08 module (-DF08).
program ring
#if defined(F08)
  use mpi_f08
  type(MPI_Request) :: request
#elif defined(MODULE)
  use mpi
  integer :: request
#else
  include 'mpif.h'
  integer :: request
#endif
  integer :: rank, step, error, total(2) = 0
  double precision :: outgoing(3) = 0, incoming(8)
  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  do step = 1, 10
    call MPI_Irecv(incoming, 8, MPI_DOUBLE_PRECISION, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, request, error)
    call MPI_Send(outgoing, 3, MPI_DOUBLE_PRECISION, 1 - rank, 7, MPI_COMM_WORLD, error)
    call MPI_Wait(request, MPI_STATUS_IGNORE, error)
    call MPI_Allreduce(MPI_IN_PLACE, total, 2, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, error)
  end do
  call MPI_Comm_set_name(MPI_COMM_WORLD, 'everyone', error)
  call MPI_Barrier(MPI_COMM_WORLD, error)
  call MPI_Finalize(error)
end program
