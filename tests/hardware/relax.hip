// A HIP + MPI program with known counts, in which the last rank's kernel does four times the work.
// Each rank prints what its own HIP events measured.
#include <hip/hip_runtime.h>
#include <mpi.h>
#include <rocprofiler-sdk-roctx/roctx.h>

#include <cstdio>

#define CHECK(call)                                                              \
    if (hipError_t status = (call); status != hipSuccess) {                      \
        std::fprintf(stderr, "%s: %s\n", #call, hipGetErrorString(status));      \
        MPI_Abort(MPI_COMM_WORLD, 1);                                            \
    }

constexpr int STEPS = 20, CELLS = 1 << 22, WORKGROUP = 256;

__global__ void relax(double *field, int rounds) {
    int cell = blockIdx.x * blockDim.x + threadIdx.x;
    double value = field[cell];
    for (int round = 0; round < rounds; round++) value = 0.999 * value + 0.5;
    field[cell] = value;
}

int main(int argc, char **argv) {
    int rank, size, gpus;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    CHECK(hipGetDeviceCount(&gpus));
    CHECK(hipSetDevice(rank % gpus));
    double *host, *field;
    CHECK(hipHostMalloc(&host, CELLS * sizeof *host));
    CHECK(hipMalloc(&field, CELLS * sizeof *field));
    for (int cell = 0; cell < CELLS; cell++) host[cell] = 0;
    CHECK(hipMemcpy(field, host, CELLS * sizeof *host, hipMemcpyHostToDevice));
    hipEvent_t start, stop;
    CHECK(hipEventCreate(&start));
    CHECK(hipEventCreate(&stop));
    double total_ms = 0;
    for (int step = 0; step < STEPS; step++) {
        float elapsed_ms;
        roctxRangePushA("step");
        CHECK(hipEventRecord(start, hipStreamPerThread));
        relax<<<CELLS / WORKGROUP, WORKGROUP, 0, hipStreamPerThread>>>(field, rank == size - 1 ? 40000 : 10000);
        CHECK(hipEventRecord(stop, hipStreamPerThread));
        CHECK(hipEventSynchronize(stop));
        CHECK(hipEventElapsedTime(&elapsed_ms, start, stop));
        total_ms += elapsed_ms;
        MPI_Barrier(MPI_COMM_WORLD);
        roctxRangePop();
    }
    CHECK(hipFree(field));
    std::printf("events %d %.0f\n", rank, total_ms * 1e6);
    MPI_Finalize();
}
