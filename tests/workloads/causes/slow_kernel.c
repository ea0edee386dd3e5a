/* Every rank runs the kernels `smooth` and `react`; on rank 1, `react` loops far longer. Each rank
 * prints how long its kernels took by its own events. */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

static const char *SOURCE =
    "kernel void smooth(global float *x, int n) { for (int i = 0; i < n; i++) *x = *x * 0.5f + 1; }\n"
    "kernel void react(global float *x, int n) { for (int i = 0; i < n; i++) *x = *x * 0.9f + i; }\n";

static cl_command_queue queue;
static cl_mem buffer;

static double run_ms(cl_kernel kernel, int loops) {
    cl_event event;
    cl_ulong start, end;
    clSetKernelArg(kernel, 0, sizeof buffer, &buffer);
    clSetKernelArg(kernel, 1, sizeof loops, &loops);
    if (clEnqueueNDRangeKernel(queue, kernel, 1, NULL, (size_t[]){1}, NULL, 0, NULL, &event) != CL_SUCCESS) _exit(1);
    clFinish(queue);
    clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_START, sizeof start, &start, NULL);
    clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof end, &end, NULL);
    clReleaseEvent(event);
    return (end - start) / 1e6;
}

int main(int argc, char **argv) {
    cl_platform_id platform;
    cl_device_id device;
    clGetPlatformIDs(1, &platform, NULL);
    clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL);
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_queue_properties properties[] = {CL_QUEUE_PROPERTIES, CL_QUEUE_PROFILING_ENABLE, 0};
    queue = clCreateCommandQueueWithProperties(context, device, properties, NULL);
    buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof(float), (float[]){0}, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &SOURCE, NULL, NULL);
    clBuildProgram(program, 1, &device, NULL, NULL, NULL);
    cl_kernel smooth = clCreateKernel(program, "smooth", NULL), react = clCreateKernel(program, "react", NULL);
    /* PoCL compiles a kernel when it first runs. */
    run_ms(smooth, 1), run_ms(react, 1);

    int rank;
    double measured_ms = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int step = 0; step < 24; step++) {
        usleep(10000);
        measured_ms += run_ms(react, rank == 1 ? 20000000 : 100000) + run_ms(smooth, 100000);
        MPI_Allreduce(MPI_IN_PLACE, (double[]){1}, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    }
    printf("%d %f\n", rank, measured_ms);
    MPI_Finalize();
}
