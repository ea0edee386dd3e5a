/* Steps of work and a reduction, in which one rank works five times as long as the others.
 * While the file `hang` exists that rank stays out of the reduction. The file `stop` ends the job.
 *
 *   straggler RANK
 */
#include <mpi.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv) {
    int rank, stop = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    int is_slow = rank == atoi(argv[1]);
    while (!stop) {
        usleep(is_slow ? 100000 : 20000);
        while (is_slow && access("hang", F_OK) == 0)
            usleep(10000);
        int seen = access("stop", F_OK) == 0;
        MPI_Allreduce(&seen, &stop, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    }
    MPI_Finalize();
    return 0;
}
