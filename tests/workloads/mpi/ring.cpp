// Ten times: receive 3 doubles from anyone, send 3 to the other rank, wait, and sum 2 integers.
#include <mpi.h>

namespace solver {
__attribute__((noinline)) int exchange(int rank) {
    double out[3] = {}, in[8];
    int sum[2] = {};
    MPI_Request request;
    MPI_Irecv(in, 8, MPI_DOUBLE, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &request);
    MPI_Send(out, 3, MPI_DOUBLE, 1 - rank, 7, MPI_COMM_WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Allreduce(MPI_IN_PLACE, sum, 2, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    return sum[0];
}
}

int main(int argc, char **argv) {
    int rank, sum = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int step = 0; step < 10; step++) sum += solver::exchange(rank);
    MPI_Comm_set_name(MPI_COMM_WORLD, "everyone");
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    return sum;
}
