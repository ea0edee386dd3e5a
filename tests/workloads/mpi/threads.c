/* On 2 ranks, 10 generations of 4 threads each exchange 10 messages with their twins; then 2 threads send
 * 50 messages each with the same tag at once. Sizes tell the messages apart. */
#include <mpi.h>
#include <pthread.h>

static int rank;

static void *exchange(void *argument) {
    char out[64] = {0}, in[64];
    int tag = (int)(long)argument;
    for (int size = 1; size <= 10; size++) {
        MPI_Request request;
        MPI_Irecv(in, 64, MPI_CHAR, 1 - rank, tag, MPI_COMM_WORLD, &request);
        MPI_Send(out, size, MPI_CHAR, 1 - rank, tag, MPI_COMM_WORLD);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    return NULL;
}

static void *race(void *argument) {
    char data[128] = {0};
    for (int i = 0; i < 50; i++) {
        if (rank == 1) MPI_Ssend(data, 2 * i + (int)(long)argument, MPI_CHAR, 0, 9, MPI_COMM_WORLD);
        if (rank == 0) MPI_Recv(data, 128, MPI_CHAR, 1, 9, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    return NULL;
}

static void run(int count, void *(*work)(void *)) {
    pthread_t threads[4];
    for (long i = 0; i < count; i++) pthread_create(threads + i, NULL, work, (void *)i);
    for (int i = 0; i < count; i++) pthread_join(threads[i], NULL);
}

int main(int argc, char **argv) {
    int provided;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int generation = 0; generation < 10; generation++) run(4, exchange);
    run(2, race);
    MPI_Finalize();
    return provided != MPI_THREAD_MULTIPLE;
}
