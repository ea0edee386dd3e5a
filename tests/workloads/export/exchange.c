// Each way to send a message or join a collective, ten times, with rank 1 late. Needs 4 ranks.
#include <mpi.h>
#include <unistd.h>

int main(int argc, char **argv) {
    int rank, size, out[4] = {0}, in[8];
    MPI_Comm half;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    // In reverse, so that its ranks are not the world's.
    MPI_Comm_split(MPI_COMM_WORLD, rank % 2, -rank, &half);
    int right = (rank + 1) % size, left = (rank + size - 1) % size;
    for (int step = 0; step < 10; step++) {
        MPI_Request requests[4];
        usleep(rank == 1 ? 5000 : 1000);
        MPI_Irecv(in, 4, MPI_INT, left, 1, MPI_COMM_WORLD, &requests[0]);
        MPI_Irecv(in + 4, 4, MPI_INT, MPI_ANY_SOURCE, 2, MPI_COMM_WORLD, &requests[1]);
        MPI_Isend(out, 4, MPI_INT, right, 1, MPI_COMM_WORLD, &requests[2]);
        MPI_Isend(out, 2, MPI_INT, left, 2, MPI_COMM_WORLD, &requests[3]);
        MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
        int other = rank < 2 ? 0 : 1;
        MPI_Sendrecv(out, 1, MPI_INT, other, 3, in, 1, MPI_INT, other, 3, half, MPI_STATUS_IGNORE);
        MPI_Bcast(in, 3, MPI_INT, 0, half);
        MPI_Iallreduce(out, in, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &requests[0]);
        for (int done = 0; !done; usleep(100)) {
            MPI_Test(&requests[0], &done, MPI_STATUS_IGNORE);
        }
    }
    MPI_Comm_free(&half);
    MPI_Finalize();
    return 0;
}
