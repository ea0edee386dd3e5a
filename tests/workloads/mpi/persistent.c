/* Two persistent collectives on 3 ranks, which rank 0 starts in the other order. Rank 2 is late 5 times. */
#include <mpi.h>
#include <unistd.h>

int main(int argc, char **argv) {
    int rank, sum = 1, news = 0;
    MPI_Request r[2];
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Allreduce_init(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, MPI_INFO_NULL, r);
    MPI_Bcast_init(&news, 1, MPI_INT, 1, MPI_COMM_WORLD, MPI_INFO_NULL, r + 1);
    for (int step = 0; step < 5; step++) {
        MPI_Barrier(MPI_COMM_WORLD);
        if (rank == 2) usleep(100000);
        if (rank == 0) MPI_Start(r + 1), MPI_Start(r);
        else MPI_Startall(2, r);
        MPI_Waitall(2, r, MPI_STATUSES_IGNORE);
    }
    MPI_Request_free(r);
    MPI_Request_free(r + 1);
    return MPI_Finalize();
}
