// Two ranks. Rank 1 computes for 30 ms in each of 20 steps, inside a region with an awkward name,
// and then sends rank 0 the message that it has been waiting for.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>
#include <time.h>

#define NAME "</script><img src=x onerror=alert(1)>\"'&amp;\033[31m=SUM(A1)"

static double cpu_s(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec + now.tv_nsec * 1e-9;
}

__attribute__((noinline)) void assemble(double seconds) {
    for (double end_s = cpu_s() + seconds; cpu_s() < end_s;)
        for (volatile int spin = 0; spin < 200000; spin++) {}
}

int main(int argc, char **argv) {
    int (*push)(const char *) = dlsym(RTLD_DEFAULT, "roctxRangePushA");
    int (*pop)(void) = dlsym(RTLD_DEFAULT, "roctxRangePop");
    int rank;
    char message[1000] = {0};
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int step = 0; step < 20; step++) {
        push(NAME);
        if (rank == 1) {
            assemble(0.03);
            MPI_Send(message, sizeof message, MPI_CHAR, 0, 7, MPI_COMM_WORLD);
        } else {
            MPI_Recv(message, sizeof message, MPI_CHAR, 1, 7, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        }
        pop();
        MPI_Barrier(MPI_COMM_WORLD);
    }
    return MPI_Finalize();
}
