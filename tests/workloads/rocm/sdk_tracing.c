/* The stand-in SDK's records of what the runtime does. The GPU works during the call that asks it to. */
#define _GNU_SOURCE
#include "sdk.h"
#include <dlfcn.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

enum { COPY = 10, DISPATCH = 11, ALLOCATION = IS_1X ? 16 : 17 };
enum { CODE_OBJECT = 10, STREAM = 20 };
enum { ENTER = 1, EXIT };

static __thread struct call *innermost;

static uint64_t thread_id(void) {
    static __thread uint64_t id;
    return id ? id : (id = gettid());
}

static uint64_t correlation(void) { return innermost ? innermost->correlation : 0; }

static void call_back(int kind, int operation, int phase, void *payload, uint64_t *user_data) {
    callback_record_t record = {{0}, thread_id(), {.internal = correlation()}, kind, operation, phase, payload};
    EACH_CONTEXT(context) if (context->callbacks[kind]) context->callbacks[kind](record, user_data, context->callback_data[kind]);
}

static void call_back_around(struct call *call, int phase) {
    if (call->domain == HIP || call->domain == HSA) return;
    call_back(call->domain, call->operation, phase, call->payload, &call->user_data);
}

static void add(int kind, const void *record) {
    EACH_CONTEXT(context) if (context->buffered[kind]) buffer_add(context->buffered[kind], 1, kind, record, *(uint64_t *)record);
}

static void enter(struct call *call) {
    static _Atomic uint64_t correlations;
    hang_if_lock_was_lost();
    call->correlation = ++correlations;
    call->outer = innermost;
    innermost = call;
    call_back_around(call, ENTER);
    call->start_ns = now_ns(CLOCK_BOOTTIME);
}

static void leave(struct call *call) {
    struct { uint64_t size; int kind, operation; correlation_t correlation; uint64_t start_ns, end_ns, thread; } record = {
        sizeof record, call->domain, call->operation, {.internal = call->correlation}, call->start_ns,
        now_ns(CLOCK_BOOTTIME), thread_id()};
    call_back_around(call, EXIT);
    if (call->domain == HIP || call->domain == HSA) add(call->domain, &record);
    innermost = call->outer;
}

/* Each kernel has a code object of its own: in turn 3 bytes of this library's file, and a text in memory. */
static void load(struct kernel *kernel) {
    static uint64_t kernels;
    char uri[4200] = "memory://1#offset=0x1000&size=8", code[] = "GPU code", symbol[256];
    Dl_info library;
    kernel->id = ++kernels;
    bool is_in_file = kernel->id % 2 && dladdr(&kernels, &library);
    if (is_in_file) snprintf(uri, sizeof uri, "file://%%2F%s#offset=0x1&size=3", library.dli_fname + 1);
    struct {
        uint64_t size, id;
        handle_t agent, hsa_agent;
        const char *uri;
        uint64_t base, bytes;
        int64_t delta;
        int storage;
        const char *memory;
        uint64_t memory_bytes;
    } object = {sizeof object, kernel->id + 50, GPU_AGENT(0), {0}, uri, 0x7000, 4096, 0, is_in_file ? 1 : 2, is_in_file ? (char *)3 : code, 8};
    struct {
        uint64_t size, id, code_object;
        const char *name;
        uint64_t object;
        uint32_t argument_bytes, alignment, lds_bytes, scratch_bytes, sgprs, vgprs, accum_vgprs;
    } definition = {sizeof definition, kernel->id, object.id, symbol, 0, 24, 8, 0, 48, 16, kernel->vgprs, 4};
    snprintf(symbol, sizeof symbol, "%s", kernel->symbol);
    call_back(CODE_OBJECT, 1, ENTER, &object, &(uint64_t){0});
    call_back(CODE_OBJECT, 2, ENTER, &definition, &(uint64_t){0});
}

static uint64_t work(uint64_t duration_ns) {
    uint64_t start_ns = now_ns(CLOCK_BOOTTIME);
    while (now_ns(CLOCK_BOOTTIME) < start_ns + duration_ns) {}
    return start_ns;
}

static void dispatch(int gpu, struct kernel *kernel, void *stream, uint32_t grid, uint64_t duration_ns) {
    static _Atomic uint64_t dispatches;
    struct {
        uint64_t size;
        int kind, operation;
        async_correlation_t correlation;
        uint64_t thread, start_ns, end_ns;
        dispatch_info_t info;
    } record = {sizeof record, DISPATCH, 2, {correlation(), 0}, thread_id(), 0, 0,
                {72, GPU_AGENT(gpu), {0x7f00000000 + (uint64_t)stream}, kernel->id, ++dispatches, 48, 512, {64, 2, 1}, {grid, 4, 1}, {0}}};
    EACH_CONTEXT(context) {
        if (context->callbacks[STREAM] && stream == STREAM_PER_THREAD) die("a stream that was never created");
        if (context->external_id) context->external_id(thread_id(), (handle_t){0}, 11, 1, correlation(), &record.correlation.external, NULL);
    }
    record.start_ns = work(duration_ns);
    record.end_ns = record.start_ns + duration_ns;
    measure(&record.info, record.correlation, record.start_ns, record.end_ns);
    add(DISPATCH, &record);
}

static void copy(int gpu, int direction, uint64_t bytes) {
    handle_t cpu = {CPU_AGENT};
    uint64_t start_ns = work(bytes);
    struct {
        uint64_t size;
        int kind, direction;
        async_correlation_t correlation;
        uint64_t thread, start_ns, end_ns;
        handle_t to, from;
        uint64_t bytes;
#if IS_1X
        uint64_t addresses[2];
#endif
    } record = {sizeof record, COPY, direction, {correlation(), 0}, thread_id(), start_ns, start_ns + bytes,
                direction == 2 ? GPU_AGENT(gpu) : cpu, direction == 2 ? cpu : GPU_AGENT(gpu), .bytes = bytes};
    add(COPY, &record);
}

/* No bytes means a release, which names no agent. */
static void allocate(int gpu, void *address, uint64_t bytes) {
    uint64_t time_ns = now_ns(CLOCK_BOOTTIME);
    struct {
        uint64_t size;
        int kind, operation;
        correlation_t correlation;
        uint64_t thread, start_ns, end_ns;
        handle_t agent;
        void *address;
        uint64_t bytes;
    } record = {sizeof record, ALLOCATION, bytes ? 1 : 3, {.internal = correlation()}, thread_id(), time_ns, time_ns + 1,
                bytes ? GPU_AGENT(gpu) : (handle_t){0}, address, bytes};
    add(ALLOCATION, &record);
}

const struct hooks sdk_hooks = {enter, leave, load, dispatch, copy, allocate};
