/* Jobs with one known cause of waiting each: planted SCENARIO. The tests state what each should cost.
 * Only culprits use a core; the other ranks sleep, so that a machine with two cores will do. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <mpi.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#define STEPS 24
#define APART __attribute__((noinline, noipa))

static int rank, size;
static volatile double sink;

static double now_ms(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1e3 + time.tv_nsec / 1e6;
}

#define BURN(clock, ms) \
    for (double end = now_ms(clock) + (ms); now_ms(clock) < end;) \
        for (int i = 0; i < 5000; i++) sink += i

APART static void assemble(double ms) { BURN(CLOCK_MONOTONIC, ms); }
APART static void refine(double ms) { BURN(CLOCK_MONOTONIC, ms); }
/* A fixed amount of work, which takes longer on a shared core. */
APART static void solve(double ms) { BURN(CLOCK_THREAD_CPUTIME_ID, ms); }
static void rest(double ms) { usleep(ms * 1000); }

APART static void checkpoint(double ms) {
    static char block[1 << 20];
    int file = open("checkpoint", O_WRONLY | O_CREAT, 0600);
    for (double end = now_ms(CLOCK_MONOTONIC) + ms; now_ms(CLOCK_MONOTONIC) < end;)
        if (pwrite(file, block, sizeof block, 0) < 0) MPI_Abort(MPI_COMM_WORLD, 1);
    close(file);
}

#define AGREE(comm) MPI_Allreduce(MPI_IN_PLACE, (double[]){1}, 1, MPI_DOUBLE, MPI_SUM, comm)

/* A worker of a thread pool, which sleeps between its tasks. */
static pthread_barrier_t gate;
static void *help(void *unused) {
    for (;;) pthread_barrier_wait(&gate), assemble(20), pthread_barrier_wait(&gate);
    return unused;
}

/* Binds rank 1 to the last core and the others to the rest, and starts a rival on that core. */
static void start_rival(void) {
    cpu_set_t cores;
    sched_getaffinity(0, sizeof cores, &cores);
    int last = CPU_SETSIZE - 1;
    while (!CPU_ISSET(last, &cores)) last--;
    CPU_CLR(last, &cores);
    if (rank == 1) {
        CPU_ZERO(&cores);
        CPU_SET(last, &cores);
    }
    sched_setaffinity(0, sizeof cores, &cores);
    if (rank == 1 && fork() == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        alarm(60);
        for (;;) sink++;
    }
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm world = MPI_COMM_WORLD, half;
    MPI_Comm_rank(world, &rank);
    MPI_Comm_size(world, &size);
    MPI_Comm_split(world, rank % 2, rank, &half);
    int (*push)(const char *) = dlsym(RTLD_DEFAULT, "roctxRangePushA");
    int (*pop)(void) = dlsym(RTLD_DEFAULT, "roctxRangePop");
#define IS(name) (strcmp(argv[1], name) == 0)
    if (IS("contention")) start_rival();
    if (IS("thread")) pthread_barrier_init(&gate, NULL, 2), pthread_create(&(pthread_t){0}, NULL, help, NULL);
    int length = IS("transfer") ? 32 << 20 : 1;
    char *out = memset(malloc(length), 1, length), *in = memset(malloc(length), 1, length);
    /* The program's own measure of the time that it means to plant, where that depends on the machine. */
    double measured_ms = 0;

    for (int step = 0; step < STEPS; step++) {
        if (push) push("step");
        double began_ms = now_ms(CLOCK_MONOTONIC);
        if (IS("pipeline")) {
            if (rank == 0) assemble(30);
            else MPI_Recv(in, 1, MPI_BYTE, rank - 1, 0, world, MPI_STATUS_IGNORE), rest(10);
            if (rank + 1 < size) MPI_Send(out, 1, MPI_BYTE, rank + 1, 0, world);
        } else if (IS("transfer")) {
            MPI_Sendrecv(out, length, MPI_BYTE, rank ^ 1, 0, in, length, MPI_BYTE, rank ^ 1, 0, world,
                         MPI_STATUS_IGNORE);
            measured_ms += now_ms(CLOCK_MONOTONIC) - began_ms;
        } else if (IS("contention")) {
            if (rank == 1) solve(20);
            else rest(20);
            measured_ms += now_ms(CLOCK_MONOTONIC) - began_ms;
            AGREE(world);
        } else if (IS("subcommunicator")) {
            rest(10);
            if (rank == 3) assemble(20);
            AGREE(half);
            if (rank % 2 == 0) rest(20);
        } else if (IS("hang") && step == 2) {
            if (rank == 2) puts("stuck"), fflush(stdout), assemble(100000);
            if (rank == 0) MPI_Recv(in, 1, MPI_BYTE, 1, 0, world, MPI_STATUS_IGNORE);
            MPI_Barrier(world);
        } else if (IS("polling") || IS("polling for ever")) {
            MPI_Request sum, word;
            rest(10);
            if (rank == 1 && IS("polling for ever")) puts("stuck"), fflush(stdout), rest(100000);
            if (rank == 1) assemble(20);
            MPI_Iallreduce(MPI_IN_PLACE, in, 1, MPI_BYTE, MPI_BOR, world, &sum);
            if (rank == 0) MPI_Issend(out, 1, MPI_BYTE, 1, 0, world, &word);
            else MPI_Irecv(out, 1, MPI_BYTE, 0, 0, world, &word);
            for (int done = 0; !done;) MPI_Test(&word, &done, MPI_STATUS_IGNORE);
            for (int done = 0; !done;) MPI_Test(&sum, &done, MPI_STATUS_IGNORE);
        } else if (IS("dozing")) {
            MPI_Request request;
            MPI_Irecv(in, 1, MPI_BYTE, rank ^ 1, 0, world, &request);
            if (rank == 0) puts("stuck"), fflush(stdout);
            for (int done = 0; !done; rest(2)) MPI_Test(&request, &done, MPI_STATUS_IGNORE);
        } else if (IS("absent")) {
            MPI_Request request;
            if (rank == 1) puts("stuck"), fflush(stdout), rest(100000);
            MPI_Ibarrier(world, &request);
            MPI_Wait(&request, MPI_STATUS_IGNORE);
        } else if (IS("deadlock")) {
            MPI_Request request;
            MPI_Irecv(in, 1, MPI_BYTE, (rank + 1) % size, 0, world, &request);
            if (rank == 0) puts("stuck"), fflush(stdout);
            MPI_Wait(&request, MPI_STATUS_IGNORE);
        } else {
            rest(IS("balanced") ? 30 : 10);
            if ((IS("slow") || IS("two")) && rank == 2) assemble(20);
            if (IS("moving") && rank == step % size) assemble(20);
            if (IS("node") && rank / 2 == 1) assemble(60);
            if (IS("sleep") && rank == 1) rest(20);
            if (IS("io") && rank == 1) checkpoint(20);
            if (IS("thread") && rank == 1) pthread_barrier_wait(&gate), pthread_barrier_wait(&gate);
            AGREE(world);
            if (IS("two")) {
                rest(5);
                if (rank == 1) refine(10);
                MPI_Barrier(world);
            }
        }
        if (pop) pop();
    }
    printf("%d %f\n", rank, measured_ms);
    MPI_Finalize();
}
