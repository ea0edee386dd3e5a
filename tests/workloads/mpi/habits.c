/* Things that programs do, one for each first argument. */
#include <mpi.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
void roctxMarkA(const char *) __attribute__((weak));

static int rank, flag, value;
static jmp_buf recovery;

static void jump(MPI_Comm *comm, int *code, ...) { longjmp(recovery, 1); }

/* Its call lies deeper in the stack than the one that was jumped out of. */
static __attribute__((noinline)) void carry_on(void) {
    volatile char room[256] = {0};
    MPI_Barrier(WORLD);
    value = room[0];
}

static void errors(void) {
    MPI_Errhandler handler;
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    if (MPI_Send(&value, 1, MPI_DATATYPE_NULL, 0, 0, WORLD) == MPI_SUCCESS) exit(3);
    MPI_Comm_create_errhandler(jump, &handler);
    MPI_Comm_set_errhandler(WORLD, handler);
    if (!setjmp(recovery)) MPI_Ssend(&value, 1, MPI_INT, 99, 0, WORLD);
    carry_on();
    value++;
}

static void forks(void) {
    int status;
    MPI_Barrier(WORLD);
    if (fork() == 0) {
        for (int i = 0; i < 1000; i++) roctxMarkA("child");
        exit(5);
    }
    for (int i = 0; i < 1000; i++) roctxMarkA("parent");
    wait(&status);
    if (WEXITSTATUS(status) != 5 || system("for i in $(seq 50); do /bin/true; done")) exit(3);
    MPI_Barrier(WORLD);
}

/* A million calls while the agent, which is the parent, is stopped; with `wake`, until a helper wakes it. */
static void flood(int wake) {
    pid_t agent = getppid();
    kill(agent, SIGSTOP);
    if (wake && fork() == 0) {
        usleep(500000);
        _exit(kill(agent, SIGCONT));
    }
    for (int i = 0; i < (wake ? 20000 : 1000000); i++) MPI_Sendrecv_replace(&value, 1, MPI_INT, 0, 1, 0, 1, WORLD, MPI_STATUS_IGNORE);
    kill(agent, SIGCONT);
    sleep(1);
    MPI_Sendrecv_replace(&value, 2, MPI_SHORT, 0, 1, 0, 1, WORLD, MPI_STATUS_IGNORE);
}

int main(int argc, char **argv) {
#if MPI_VERSION >= 4
    MPI_Session session;
    if (!strcmp(argv[1], "session"))
        return MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session) || MPI_Session_finalize(&session);
#endif
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    if (!strcmp(argv[1], "errors")) errors();
    if (!strcmp(argv[1], "forks")) forks();
    if (!strcmp(argv[1], "flood")) flood(argc > 2);
    if (!strcmp(argv[1], "polls")) {
        for (int i = 0; i < 100000; i++) MPI_Iprobe(0, 3, WORLD, &flag, MPI_STATUS_IGNORE);
        usleep(50000);
        MPI_Iprobe(0, 4, WORLD, &flag, MPI_STATUS_IGNORE);
    }
    if (!strcmp(argv[1], "hang")) {
        MPI_Request request;
        MPI_Irecv(&value, 1, MPI_INT, 1 - rank, 6, WORLD, &request);
        alarm(2);
        if (rank == 0) MPI_Wait(&request, MPI_STATUS_IGNORE);
        MPI_Bcast(&value, 1, MPI_INT, 0, WORLD);
    }
    if (!strcmp(argv[1], "spawn")) {
        MPI_Comm other;
        MPI_Comm_get_parent(&other);
        if (other == MPI_COMM_NULL) MPI_Comm_spawn(argv[0], argv + 1, 1, MPI_INFO_NULL, 0, WORLD, &other, MPI_ERRCODES_IGNORE);
        MPI_Sendrecv_replace(&value, 1, MPI_INT, 0, 1, 0, 1, other, MPI_STATUS_IGNORE);
        MPI_Comm_disconnect(&other);
    }
    return MPI_Finalize();
}
