/* A stand-in for ROCm, for tests only: register.c, runtime.c (HIP, RCCL and ROCTx) and sdk*.c.
 *
 * This is the table that the runtime announces and the SDK fills in, as the real ones do theirs. */
#pragma once
#include <stddef.h>
#include <stdint.h>

enum domain { HSA = 1, HIP = 5, MARKER = 7, MARKER_CONTROL = 8, RCCL = 14 };

struct call {
    enum domain domain;
    int operation;
    void *payload;
    uint64_t correlation, start_ns, user_data;
    struct call *outer;
};

struct kernel {
    const char *symbol;
    uint32_t vgprs;
    uint64_t id;
};

struct hooks {
    void (*enter)(struct call *);
    void (*leave)(struct call *);
    void (*load)(struct kernel *);
    void (*dispatch)(int gpu, struct kernel *, void *stream, uint32_t grid, uint64_t duration_ns);
    void (*copy)(int gpu, int direction, uint64_t bytes);
    void (*allocate)(int gpu, void *address, uint64_t bytes);
};

#define STREAM_PER_THREAD ((void *)2)

/* The ids of the operations, in no real SDK's order: a tool must ask for their names. */
#define HIP_CALLS(X) X(hipMalloc) X(hipFree) X(hipMemcpy) X(hipLaunchKernel) X(hipDeviceSynchronize) X(hipSetDevice)
#define RCCL_CALLS(X) \
    X(ncclSend) X(ncclRecv) X(ncclGroupStart) X(ncclGroupEnd) X(ncclAllReduce) X(ncclReduce) X(ncclAllToAllv) \
    X(ncclCommInitRank) X(ncclCommSplit) X(ncclCommCount) X(ncclCommUserRank) X(ncclCommDestroy)
#define AS_ID(name) ID_##name,
enum { HIP_CALLS(AS_ID) HIP_CALL_COUNT };
enum { RCCL_CALLS(AS_ID) RCCL_CALL_COUNT };
