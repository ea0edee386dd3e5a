/* HIP, RCCL and ROCTx as the SDK sees them. Nothing is computed or sent. */
#include "runtime.h"
#include <pthread.h>
#include <stdlib.h>

int rocprofiler_register_library_api_table(const char *, uint32_t (*)(void), uint32_t, void **, uint64_t, uint64_t *);

static struct hooks hooks;
static int gpu;
static __thread int open_groups, pending_calls, range_depth;

static uint32_t import(void) { return 1; }

static void announce(void) {
    void *table = &hooks;
    uint64_t id;
    rocprofiler_register_library_api_table("hip", import, 1, &table, 1, &id);
}

static void enter(struct call *call) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, announce);
    if (hooks.enter) hooks.enter(call);
}

static void leave(struct call *call) {
    if (hooks.leave) hooks.leave(call);
}

/* Reports a call that lasts to the end of the block. */
#define CALL(in, id, data) \
    __attribute__((cleanup(leave))) struct call call = {.domain = in, .operation = id, .payload = data}; \
    enter(&call)
#define HOOK(name, ...) \
    if (hooks.name) hooks.name(__VA_ARGS__)

void hipSetDevice(int number) {
    CALL(HIP, ID_hipSetDevice, NULL);
    gpu = number;
}

void *hipMalloc(size_t bytes) {
    CALL(HIP, ID_hipMalloc, NULL);
    void *address = malloc(bytes);
    HOOK(allocate, gpu, address, bytes);
    return address;
}

void hipFree(void *address) {
    CALL(HIP, ID_hipFree, NULL);
    HOOK(allocate, gpu, address, 0);
    free(address);
}

void hipMemcpy(size_t bytes, int direction) {
    CALL(HIP, ID_hipMemcpy, NULL);
    HOOK(copy, gpu, direction, bytes);
}

void hipLaunchKernel(struct kernel *kernel, uint32_t grid, void *stream, uint64_t duration_ns) {
    CALL(HIP, ID_hipLaunchKernel, NULL);
    if (!kernel->id) HOOK(load, kernel);
    HOOK(dispatch, gpu, kernel, stream, grid, duration_ns);
}

void hipDeviceSynchronize(void) {
    CALL(HIP, ID_hipDeviceSynchronize, NULL);
    { CALL(HSA, 0, NULL); }
}

/* A payload: its size, the arguments in the order of RCCL's prototype, and room for the largest. */
#define RCCL_CALL(name, fields, ...) \
    struct { uint64_t size; union { struct { fields; } named; char all[152]; } arguments; uint64_t result; } data = \
        {sizeof data, {{__VA_ARGS__}}, 0}; \
    CALL(RCCL, ID_##name, &data)

static void launch(void) {
    static struct kernel kernel = {"_Z21ncclDevKernel_GenericPv.kd", 128, 0};
    if (open_groups) {
        pending_calls++;
        return;
    }
    pending_calls = 0;
    hipLaunchKernel(&kernel, 256, (void *)16, 20000);
}

static ncclComm_t new_comm(int rank, int size) {
    ncclComm_t comm = malloc(sizeof *comm);
    comm->rank = rank, comm->size = size;
    return comm;
}

void ncclCommInitRank(ncclComm_t *comm, int size, ncclUniqueId id, int rank) {
    RCCL_CALL(ncclCommInitRank, ncclComm_t *comm; int size; ncclUniqueId id; int rank, comm, size, id, rank);
    *comm = new_comm(rank, size);
}

void ncclCommSplit(ncclComm_t comm, ncclComm_t *part) {
    int color = comm->rank % 2, size = (comm->size + 1 - color) / 2;
    RCCL_CALL(ncclCommSplit, ncclComm_t comm; int color; int key; ncclComm_t *part, comm, color, -comm->rank, part);
    *part = new_comm(size - 1 - comm->rank / 2, size);
}

int ncclCommCount(ncclComm_t comm, int *size) {
    RCCL_CALL(ncclCommCount, ncclComm_t comm; int *size, comm, size);
    return *size = comm->size, 0;
}

int ncclCommUserRank(ncclComm_t comm, int *rank) {
    RCCL_CALL(ncclCommUserRank, ncclComm_t comm; int *rank, comm, rank);
    return *rank = comm->rank, 0;
}

void ncclCommDestroy(ncclComm_t comm) {
    RCCL_CALL(ncclCommDestroy, ncclComm_t comm, comm);
    free(comm);
}

void ncclGroupStart(void) {
    RCCL_CALL(ncclGroupStart, char none, 0);
    open_groups++;
}

void ncclGroupEnd(void) {
    RCCL_CALL(ncclGroupEnd, char none, 0);
    if (--open_groups == 0 && pending_calls) launch();
}

void ncclAllReduce(size_t count, int type, ncclComm_t comm) {
    RCCL_CALL(ncclAllReduce, void *from; void *to; size_t count; int type; int op; ncclComm_t comm,
              NULL, NULL, count, type, 3, comm);
    launch();
}

void ncclReduce(size_t count, int type, int root, ncclComm_t comm) {
    RCCL_CALL(ncclReduce, void *from; void *to; size_t count; int type; int op; int root; ncclComm_t comm,
              NULL, NULL, count, type, 3, root, comm);
    launch();
}

void ncclSend(size_t count, int type, int peer, ncclComm_t comm) {
    RCCL_CALL(ncclSend, void *from; size_t count; int type; int peer; ncclComm_t comm, NULL, count, type, peer, comm);
    launch();
}

void ncclRecv(size_t count, int type, int peer, ncclComm_t comm) {
    RCCL_CALL(ncclRecv, void *to; size_t count; int type; int peer; ncclComm_t comm, NULL, count, type, peer, comm);
    launch();
}

/* RCCL builds this one from its own public calls. */
void ncclAllToAllv(const size_t *counts, int type, ncclComm_t comm) {
    RCCL_CALL(ncclAllToAllv, void *from; const size_t *counts; void *others[4]; int type; ncclComm_t comm,
              NULL, counts, {NULL}, type, comm);
    ncclGroupStart();
    for (int peer = 0; peer < comm->size; peer++) ncclSend(counts[peer], type, peer, comm);
    ncclGroupEnd();
}

#define ROCTX_CALL(operation, argument) \
    struct { uint64_t size, arguments[2], result; } data = {sizeof data, {(uint64_t)(argument)}, 0}; \
    CALL(MARKER, operation, &data)

void roctxMarkA(const char *message) { ROCTX_CALL(0, message); }

int roctxRangePushA(const char *message) {
    ROCTX_CALL(1, message);
    return range_depth++;
}

int roctxRangePop(void) {
    ROCTX_CALL(2, 0);
    return range_depth ? --range_depth : -1;
}

uint64_t roctxRangeStartA(const char *message) {
    static _Atomic uint64_t started;
    ROCTX_CALL(3, message);
    return data.result = ++started;
}

void roctxRangeStop(uint64_t id) { ROCTX_CALL(4, id); }
