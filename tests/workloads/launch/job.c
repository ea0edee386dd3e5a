/* job STEPS [FATE RANK]: each step is an MPI_Allreduce and a pause of 2 ms, or 20 with a fate.
 *
 * After STEPS steps, that rank meets its fate (crash, abort, exit, exit-1 or hang) while the others go on.
 * With the fate `wait`, all go on until they are killed, or until a file `stop` appears.
 * Each rank appends CLOCK_BOOTTIME to the file made-RANK for every call that it has completed.
 */
#include <fcntl.h>
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

static void meet(const char *fate) {
    int word;
    if (!strcmp(fate, "crash")) prctl(PR_SET_DUMPABLE, 0), signal(SIGSEGV, SIG_DFL), raise(SIGSEGV);
    if (!strcmp(fate, "abort")) MPI_Abort(MPI_COMM_WORLD, 7);
    if (!strcmp(fate, "exit")) exit(7);
    if (!strcmp(fate, "exit-1")) exit(-1);
    if (!strcmp(fate, "hang")) MPI_Recv(&word, 1, MPI_INT, 0, 99, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

int main(int argc, char **argv) {
    int rank, size, steps = atoi(argv[1]);
    const char *fate = argc > 2 ? argv[2] : NULL;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    char name[32];
    snprintf(name, sizeof name, "made-%d", rank);
    int log = open(name, O_WRONLY | O_CREAT | O_TRUNC, 0644);

    for (int step = 0, stop = 0; !stop && (fate || step < steps); step++) {
        if (step == steps && argc > 3 && rank == atoi(argv[3])) meet(fate);
        int is_asked = fate && access("stop", F_OK) == 0;
        struct timespec now;
        MPI_Allreduce(&is_asked, &stop, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
        clock_gettime(CLOCK_BOOTTIME, &now);
        dprintf(log, "%lld\n", now.tv_sec * 1000000000LL + now.tv_nsec);
        usleep(fate ? 20000 : 2000);
    }
    printf("rank %d of %d\n", rank, size);
    MPI_Finalize();
    return 0;
}
