/* Uses MPI if it seems to be there, as libraries with optional MPI support do. */
#include <stdio.h>

int MPI_Initialized(int *) __attribute__((weak));
int MPI_Init(void *, void *) __attribute__((weak));
int MPI_Comm_rank(int, int *) __attribute__((weak));
int PMPI_Barrier(int) __attribute__((weak));
void mpi_finalize_(int *) __attribute__((weak));

int main(void) {
    int initialised = -1, rank = -1, error;
    if (!MPI_Init) return 1;
    MPI_Initialized(&initialised);
    int failed = MPI_Init(NULL, NULL) != 0;
    MPI_Comm_rank(0, &rank);
    PMPI_Barrier(0);
    mpi_finalize_(&error);
    printf("initialised %d, failed %d, rank %d\n", initialised, failed, rank);
    return 0;
}
