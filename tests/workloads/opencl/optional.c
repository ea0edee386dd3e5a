// Uses OpenCL only if its functions are there, and is linked with no OpenCL library.
#include <stdio.h>

int clFinish(void *queue) __attribute__((weak));
void *clCreateKernel(void *program, const char *name, int *status) __attribute__((weak));

int main(void) {
    int status = 0;
    if (clFinish && clCreateKernel) {
        void *kernel = clCreateKernel(NULL, "name", &status);
        printf("%d %d %d\n", clFinish(NULL), !kernel, status);
    }
}
