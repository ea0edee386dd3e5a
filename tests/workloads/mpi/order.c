/* Messages from rank 1 to rank 0 whose order of matching is hard to follow. Each has a size of its own,
 * so a wrong match shows as a send and a receive that disagree. 14 are sent while rank 0 records. */
#include <mpi.h>
#include <stdint.h>

int roctxProfilerPause(uint64_t) __attribute__((weak));
int roctxProfilerResume(uint64_t) __attribute__((weak));

static char buffer[4][256];
static int rank, size;
static MPI_Request r[4];

static void send(int count, int tag, MPI_Comm comm) {
    for (int i = 0; i < count; i++) MPI_Send(buffer[0], ++size, MPI_CHAR, 0, tag, comm);
}
static void post(int slot, int source, int tag, MPI_Comm comm) {
    MPI_Irecv(buffer[slot], 256, MPI_CHAR, source, tag, comm, r + slot);
}
static void finish(int slot) { MPI_Wait(r + slot, MPI_STATUS_IGNORE); }
static void receive(int tag, MPI_Comm comm) { MPI_Recv(buffer[3], 256, MPI_CHAR, 1, tag, comm, MPI_STATUS_IGNORE); }

int main(int argc, char **argv) {
    MPI_Comm world = MPI_COMM_WORLD, twin;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(world, &rank);
    if (rank == 1) {
        send(4, 1, world);
        MPI_Barrier(world);
        send(2, 2, world);
        send(2, 3, world);
        send(5, 1, world);
        MPI_Comm_dup(world, &twin);
        MPI_Barrier(twin);
        send(2, 1, twin);
        send(2, 1, world);
        /* Sends that are over at once share one handle. */
        MPI_Isend(buffer[0], ++size, MPI_CHAR, 0, 4, world, r);
        MPI_Isend(buffer[0], ++size, MPI_CHAR, 0, 5, world, r + 1);
        finish(1);
        finish(0);
    } else {
        /* A wildcard takes the first message, and is the last to say so. */
        post(0, MPI_ANY_SOURCE, MPI_ANY_TAG, world);
        post(1, 1, 1, world);
        post(2, 1, 1, world);
        receive(1, world);
        finish(2);
        finish(0);
        finish(1);

        /* A cancelled receive takes none. */
        post(0, 1, 2, world);
        post(1, 1, 2, world);
        MPI_Cancel(r);
        finish(0);
        MPI_Barrier(world);
        receive(2, world);
        finish(1);

        /* A matching probe takes its message before the receive that follows it. */
        MPI_Message message;
        MPI_Mprobe(1, 3, world, &message, MPI_STATUS_IGNORE);
        receive(3, world);
        MPI_Mrecv(buffer[0], 256, MPI_CHAR, &message, MPI_STATUS_IGNORE);

        /* Messages, a communicator and a collective that only rank 1 records. */
        roctxProfilerPause(0);
        for (int i = 0; i < 5; i++) receive(1, world);
        MPI_Comm_dup(world, &twin);
        MPI_Barrier(twin);
        roctxProfilerResume(0);

        receive(1, world);
        receive(1, twin);
        receive(1, twin);
        receive(1, world);
        receive(4, world);
        receive(5, world);
    }
    MPI_Allreduce(MPI_IN_PLACE, &size, 1, MPI_INT, MPI_SUM, twin);
    return MPI_Finalize();
}
