/* What the stand-in's programs call. A kernel is a name and the time that it takes. */
#pragma once
#include "hooks.h"

enum { TO_DEVICE = 2, TO_HOST = 3 };
enum { ncclInt32 = 2, ncclFloat64 = 8, ncclBfloat16 = 9 };
typedef struct { char internal[128]; } ncclUniqueId;
typedef struct { int rank, size; } *ncclComm_t;

void hipSetDevice(int gpu);
void *hipMalloc(size_t bytes);
void hipFree(void *address);
void hipMemcpy(size_t bytes, int direction);
void hipLaunchKernel(struct kernel *kernel, uint32_t grid, void *stream, uint64_t duration_ns);
void hipDeviceSynchronize(void);

void ncclCommInitRank(ncclComm_t *comm, int size, ncclUniqueId id, int rank);
/* Splits by parity, in reverse order. */
void ncclCommSplit(ncclComm_t comm, ncclComm_t *part);
void ncclCommDestroy(ncclComm_t comm);
void ncclGroupStart(void);
void ncclGroupEnd(void);
void ncclAllReduce(size_t count, int type, ncclComm_t comm);
void ncclReduce(size_t count, int type, int root, ncclComm_t comm);
void ncclAllToAllv(const size_t *counts, int type, ncclComm_t comm);
void ncclSend(size_t count, int type, int peer, ncclComm_t comm);
void ncclRecv(size_t count, int type, int peer, ncclComm_t comm);

void roctxMarkA(const char *message);
int roctxRangePushA(const char *message);
int roctxRangePop(void);
uint64_t roctxRangeStartA(const char *message);
void roctxRangeStop(uint64_t id);
