/* Sends itself numbered messages at a steady pace, until the file `stop` appears.
 *
 * It needs no network between MPI_Init and MPI_Finalize, so it runs on while its node is cut off.
 * `calls.RANK` always holds how many calls have returned. Call i sends i % 251 bytes.
 *
 *   steady CALLS_EACH_10_MS
 */
#include <fcntl.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv) {
    static char out[256], in[256];
    char name[32];
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    snprintf(name, sizeof name, "calls.%d", rank);
    int pace = atoi(argv[1]), progress = open(name, O_WRONLY | O_CREAT, 0644);
    for (long calls = 0; access("stop", F_OK) != 0; usleep(10000)) {
        for (int i = 0; i < pace; i++, calls++)
            MPI_Sendrecv(out, calls % 251, MPI_BYTE, 0, 0, in, sizeof in, MPI_BYTE, 0, 0, MPI_COMM_SELF,
                         MPI_STATUS_IGNORE);
        if (pwrite(progress, &calls, sizeof calls, 0) < 0)
            return 1;
    }
    MPI_Finalize();
    return 0;
}
