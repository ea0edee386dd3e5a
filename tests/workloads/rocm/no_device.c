/* An MPI program that tries HIP, if it is given the library, and goes on without a GPU. */
#include <dlfcn.h>
#include <mpi.h>

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    if (argc > 1) ((void (*)(int))dlsym(dlopen(argv[1], RTLD_NOW), "hipSetDevice"))(0);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
}
