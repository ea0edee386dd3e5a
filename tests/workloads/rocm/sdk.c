/* The stand-in SDK: registration, contexts, agents, exit and fork, as AMD documents and as 1.0.0 behaves.
 *
 * STANDIN_GPUS         how many GPUs the host has (2)
 * STANDIN_GFX          their gfx_target_version (90402)
 * STANDIN_SQ_LIMIT     the SQ counters that fit a dispatch (8)
 * STANDIN_DROPS        a count of dropped records to report
 * STANDIN_LOST_LOCK    fork as if another thread held the SDK's lock */
#define _GNU_SOURCE
#include "sdk.h"
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

struct context contexts[8];
int context_count;
bool is_locked, is_finalized, is_forked;
struct statistics statistics;

static struct { size_t size; int (*initialize)(void (*)(void), void *); void (*finalize)(void *); void *data; } *tool;

void die(const char *why) {
    fprintf(stderr, "stand-in: %s\n", why);
    abort();
}

int setting(const char *variable, int otherwise) { return getenv(variable) ? atoi(getenv(variable)) : otherwise; }

uint64_t now_ns(int clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000000000ull + time.tv_nsec;
}

void hang_if_lock_was_lost(void) {
    while (is_forked && setting("STANDIN_LOST_LOCK", 0)) pause();
}

static void finalize(void) {
    hang_if_lock_was_lost();
    /* Stopping the counters joins a thread that a child does not have. */
    EACH_CONTEXT(context) {
        while (context->counts && is_forked) pause();
        context->is_active = false;
    }
    if (tool->finalize) tool->finalize(tool->data);
    is_finalized = true;
    if (is_forked) return;
    printf("stand-in: records %lu callback_ns %lu main_thread_ns %lu configs %lu serialised %lu\n",
           statistics.records, statistics.callback_ns, now_ns(CLOCK_THREAD_CPUTIME_ID), statistics.configs,
           statistics.serialised);
}

static void in_child(void) {
    is_forked = true;
    buffers_after_fork();
}

/* The stand-in serves one tool: the one that is forced on it, else the first in the global scope. */
static void *forced;

int rocprofiler_force_configure(void *configure) { return is_locked ? LOCKED : (forced = configure, OK); }

int rocprofiler_set_api_table(const char *name, uint64_t version, uint64_t instance, void **tables, uint64_t count) {
    (void)name, (void)version, (void)instance, (void)count;
    struct {
#if IS_1X
        size_t size;
#endif
        const char *name;
        uint32_t handle;
    } client = {.handle = 77};
    void *(*configure)(uint32_t, const char *, uint32_t, void *) =
        forced ? forced : dlsym(RTLD_DEFAULT, "rocprofiler_configure");
    tool = configure(VERSION, "stand-in", 0, &client);
    if (client.handle != 77) die("the tool overwrote its client id");
#if IS_1X
    if (client.size) die("the tool overwrote its client id");
#endif
    if (!tool) return OK;
    atexit(finalize);
    pthread_atfork(NULL, NULL, in_child);
    tool->initialize(finalize, tool->data);
    is_locked = true;
    *(struct hooks *)tables[0] = sdk_hooks;
    return OK;
}

#if IS_1X
int rocprofiler_get_version(uint32_t *major, uint32_t *minor, uint32_t *patch) {
    *major = VERSION / 10000, *minor = VERSION / 100 % 100, *patch = 0;
    return OK;
}
#endif

struct context *find_context(handle_t id) {
    if (id.handle - 100 >= (uint64_t)context_count) die("no such context");
    return &contexts[id.handle - 100];
}

int rocprofiler_create_context(handle_t *id) {
    if (is_locked) return LOCKED;
    if (id->handle) return CONTEXT_ID_NOT_ZERO;
    id->handle = 100 + context_count++;
    return OK;
}

int rocprofiler_start_context(handle_t id) {
    EACH_CONTEXT(other) if (other->counts && find_context(id)->counts) return CONTEXT_CONFLICT;
    find_context(id)->is_active = true;
    return OK;
}

int rocprofiler_configure_buffer_tracing_service(handle_t id, int kind, const int *operations, size_t count, handle_t buffer) {
    if (is_locked) return LOCKED;
    if (kind >= (IS_1X ? 33 : VERSION >= 600 ? 20 : VERSION >= 500 ? 16 : 15)) die("unknown buffer kind");
    if (kind == (IS_1X ? 24 : 12)) die("page migration without /dev/kfd");
    if (operations || count) die("choosing operations is not modelled");
    if (find_context(id)->buffered[kind]) return ALREADY_CONFIGURED;
    find_context(id)->buffered[kind] = find_buffer(buffer);
    return OK;
}

int rocprofiler_configure_callback_tracing_service(handle_t id, int kind, const int *operations, size_t count,
                                                   void (*callback)(callback_record_t, uint64_t *, void *), void *data) {
    if (is_locked) return LOCKED;
    if (kind >= (IS_1X ? 22 : VERSION >= 600 ? 19 : VERSION >= 500 ? 15 : 14)) die("unknown callback kind");
    if (operations || count) die("choosing operations is not modelled");
    if (find_context(id)->callbacks[kind]) return ALREADY_CONFIGURED;
    find_context(id)->callbacks[kind] = callback;
    find_context(id)->callback_data[kind] = data;
    return OK;
}

int rocprofiler_configure_external_correlation_id_request_service(handle_t id, const int *kinds, size_t count, void *callback, void *data) {
    if (is_locked) return LOCKED;
    if (count != 1 || kinds[0] != 11 || data) die("only external ids of dispatches are modelled");
    find_context(id)->external_id = callback;
    return OK;
}

#define AS_NAME(name) #name,

int rocprofiler_query_buffer_tracing_kind_operation_name(int kind, int operation, const char **name, uint64_t *length) {
    static const char *hip[] = {HIP_CALLS(AS_NAME)};
    if (kind != HSA && (kind != HIP || operation >= HIP_CALL_COUNT)) return INVALID_ARGUMENT;
    *length = strlen(*name = kind == HIP ? hip[operation] : "hsa_signal_wait_scacquire");
    return OK;
}

int rocprofiler_query_callback_tracing_kind_operation_name(int kind, int operation, const char **name, uint64_t *length) {
    static const char *rccl[] = {RCCL_CALLS(AS_NAME)};
    if (kind != RCCL || operation >= RCCL_CALL_COUNT) return INVALID_ARGUMENT;
    *length = strlen(*name = rccl[operation]);
    return OK;
}

struct bank { uint32_t heap, flags, width_bits, clock_mhz; uint64_t bytes; };

struct agent {
    uint64_t size;
    handle_t id;
    uint32_t type, cores, simds, bank_count, cache_count, link_count, first_core, first_simd, waves_per_simd, lds_kb,
        gds_kb, gws, wave_size, dies, cus, arrays, shader_engines, arrays_per_engine, cus_per_array, simds_per_cu,
        scratch_slots, gfx;
    uint16_t vendor, product;
    uint32_t location, domain, render_minor, sdma[3], cp_queues, cpu_mhz, gpu_mhz, firmware[2], capability,
        cus_per_engine, waves_per_cu, family, largest_workgroup, largest_grid;
    uint64_t local_bytes, hive, gpu_id;
    dim3_t workgroup_limits, grid_limits;
    const struct bank *banks;
    const void *caches, *links;
    const char *name, *vendor_name, *product_name, *model_name;
    uint32_t node, logical_node, index_in_type, visibility;
#if VERSION >= 600
    uint8_t uuid[IS_1X ? 16 : 8];
#endif
};

int find_gpu(handle_t agent) {
    uint64_t gpu = agent.handle - GPU_AGENT(0).handle;
    return gpu < (uint64_t)setting("STANDIN_GPUS", 2) ? (int)gpu : -1;
}

/* The GPUs are the partitions of one device. */
int rocprofiler_query_available_agents(int version, int (*callback)(int, const void **, size_t, void *), size_t size, void *data) {
    static const struct bank bank = {1, 0, 8192, 1300, 192ull << 30};
    if (version != 1) return INVALID_ARGUMENT;
    if (size > sizeof(struct agent)) return INCOMPATIBLE_ABI;
    int gpus = setting("STANDIN_GPUS", 2);
    struct agent agents[9] = {{.size = sizeof *agents, .id = {CPU_AGENT}, .type = 1, .cores = 2}};
    const void *pointers[9] = {agents};
    for (int gpu = 0; gpu < gpus; gpu++) {
        pointers[gpu + 1] = &agents[gpu + 1];
        agents[gpu + 1] = (struct agent){
            .size = sizeof *agents, .id = GPU_AGENT(gpu), .type = 2, .bank_count = 1, .banks = &bank, .wave_size = 64,
            .dies = 8, .cus = 304, .shader_engines = 32, .gfx = setting("STANDIN_GFX", 90402), .location = 0xc100 + gpu,
            .domain = 1, .gpu_mhz = 2100, .waves_per_cu = 32, .product_name = "Stand-in GPU", .node = gpu + 1,
            .visibility = VERSION >= 600 ? 15 : 0};
    }
    return callback(version, pointers, gpus ? gpus + 1 : 0, data);
}
