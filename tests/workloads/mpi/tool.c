/* Another PMPI tool, which like Darshan communicates on its own account at the end. */
#include <mpi.h>
#include <stdio.h>

static int sends;

int MPI_Send(const void *data, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm) {
    sends++;
    return PMPI_Send(data, count, type, peer, tag, comm);
}

int MPI_Finalize(void) {
    MPI_Allreduce(MPI_IN_PLACE, &sends, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    printf("the tool saw %d sends\n", sends);
    return PMPI_Finalize();
}
