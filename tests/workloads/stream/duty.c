/* Keeps an OpenCL device busy for a quarter of the time, until the file `stop` appears. */
#define CL_TARGET_OPENCL_VERSION 200
#include <CL/cl.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

static long now_us(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000 + time.tv_nsec / 1000;
}

int main(void) {
    const char *source = "kernel void churn() { for (volatile int i = 0; i < 10000000; i++) {} }";
    cl_platform_id platform;
    cl_device_id device;
    if (clGetPlatformIDs(1, &platform, NULL) || clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL))
        return 1;
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    clBuildProgram(program, 1, &device, NULL, NULL, NULL);
    cl_kernel kernel = clCreateKernel(program, "churn", NULL);
    for (size_t one = 1, step = 0; access("stop", F_OK) != 0; step++) {
        long start_us = now_us();
        if (clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &one, NULL, 0, NULL, NULL) || clFinish(queue))
            return 1;
        /* The first launch compiles the kernel. */
        if (step > 0)
            usleep(3 * (now_us() - start_us));
        if (step == 5)
            fputs("steady\n", stderr);
    }
    return 0;
}
