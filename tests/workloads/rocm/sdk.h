/* The stand-in SDK's state. VERSION is what it tells tools: 400 to 600 for ROCm 6.2 to 6.4, 10000 for 7.0. */
#pragma once
#include "hooks.h"
#include <pthread.h>
#include <stdbool.h>

#define IS_1X (VERSION >= 10000)
#define PRIVATE __attribute__((visibility("hidden")))

enum status {
    OK, AGENT_NOT_FOUND = 7, COUNTER_NOT_FOUND, CONTEXT_CONFLICT = 12, CONTEXT_ID_NOT_ZERO, ALREADY_CONFIGURED = 15,
    LOCKED, NOT_IMPLEMENTED, INCOMPATIBLE_ABI, INVALID_ARGUMENT, FINALIZED = 21, EXCEEDS_HW_LIMIT = 38
};

typedef struct { uint64_t handle; } handle_t;
typedef struct { uint32_t x, y, z; } dim3_t;
typedef struct { uint64_t internal, external; } async_correlation_t;
typedef struct {
    uint64_t internal, external;
#if IS_1X
    uint64_t ancestor;
#endif
} correlation_t;

typedef struct {
    uint64_t size;
    handle_t agent, queue;
    uint64_t kernel, dispatch;
    uint32_t scratch_bytes, lds_bytes;
    dim3_t workgroup, grid;
    uint8_t reserved[56];
} dispatch_info_t;

typedef struct {
    handle_t context;
    uint64_t thread;
    correlation_t correlation;
    int kind, operation, phase;
    void *payload;
} callback_record_t;

struct buffer;

struct context {
    bool is_active, counts, samples, traces;
    struct buffer *buffered[40];
    void (*callbacks[40])(callback_record_t, uint64_t *, void *);
    void *callback_data[40];
    int (*external_id)(uint64_t, handle_t, int, int, uint64_t, uint64_t *, void *);
};

/* One CPU and then the GPUs, from a base that a tool cannot take for an index. */
#define CPU_AGENT 0x5eed00
#define GPU_AGENT(gpu) ((handle_t){CPU_AGENT + 1 + (gpu)})
#define EACH_CONTEXT(c) for (struct context *c = contexts; c < contexts + context_count; c++) if (c->is_active)

PRIVATE extern struct context contexts[8];
PRIVATE extern int context_count;
PRIVATE extern bool is_locked, is_finalized, is_forked;

/* What the SDK prints when it finalises. */
PRIVATE extern struct statistics {
    uint64_t records, callback_ns, configs, serialised;
} statistics;

PRIVATE _Noreturn void die(const char *why);
PRIVATE int setting(const char *variable, int otherwise);
PRIVATE void hang_if_lock_was_lost(void);
PRIVATE uint64_t now_ns(int clock);
PRIVATE struct context *find_context(handle_t id);
PRIVATE int find_gpu(handle_t agent);
PRIVATE struct buffer *find_buffer(handle_t id);
PRIVATE void buffer_add(struct buffer *, uint32_t category, uint32_t kind, const void *record, size_t size);
PRIVATE void buffers_after_fork(void);
PRIVATE void measure(const dispatch_info_t *, async_correlation_t, uint64_t start_ns, uint64_t end_ns);
PRIVATE extern const struct hooks sdk_hooks;
