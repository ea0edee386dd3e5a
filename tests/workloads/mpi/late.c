/* Asks after MPI many times before it loads one, as a logger in a Python program does. */
#include <dlfcn.h>
#include <stdio.h>

int MPI_Initialized(int *) __attribute__((weak));
int MPI_Init(void *, void *) __attribute__((weak));
int MPI_Finalize(void) __attribute__((weak));

int main(void) {
    int before, after;
    for (int i = 0; i < 100; i++) MPI_Initialized(&before);
    if (!dlopen("libmpich.so.12", RTLD_NOW) || MPI_Init(NULL, NULL)) return 3;
    MPI_Initialized(&after);
    printf("before %d, after %d\n", before, after);
    return MPI_Finalize();
}
