/* An MPI job on the stand-in. Rank r uses GPU r % 2, and its `scale` takes 50 + r microseconds. */
#include "runtime.h"
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    static struct kernel scale = {"_Z5scalePdi.kd", 24, 0}, once = {"once_.kd", 8, 0};
    int rank, size, steps = argc > 1 ? atoi(argv[1]) : 6;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    hipSetDevice(rank % 2);
    ncclComm_t all, half;
    ncclCommInitRank(&all, size, (ncclUniqueId){"the job's id"}, rank);
    ncclCommSplit(all, &half);
    void *field = hipMalloc(4096);
    hipMemcpy(4096, TO_DEVICE);
    hipLaunchKernel(&once, 128, STREAM_PER_THREAD, 7000);
    for (int step = 0; step < steps; step++) {
        roctxRangePushA("step");
        hipLaunchKernel(&scale, 1024, NULL, 50000 + 1000 * rank);
        ncclAllReduce(100, ncclFloat64, all);
        hipDeviceSynchronize();
        MPI_Barrier(MPI_COMM_WORLD);
        roctxRangePop();
    }
    ncclGroupStart();
    ncclSend(3, ncclInt32, (rank + 1) % size, all);
    ncclRecv(3, ncclInt32, (rank + size - 1) % size, all);
    ncclGroupEnd();
    ncclReduce(5, ncclBfloat16, 0, half);
    ncclAllToAllv((size_t[8]){1, 2, 3, 4, 5, 6, 7, 8}, ncclInt32, all);
    hipMemcpy(512, TO_HOST);
    hipFree(field);
    hipMalloc(4096);
    ncclCommDestroy(half);
    MPI_Finalize();
    printf("rank %d done\n", rank);
}
