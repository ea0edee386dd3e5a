/* The stand-in SDK's counters, PC samples and thread traces, which only 1.x has under these names.
 *
 * A counter's instances add up to 400 for each letter of its name, plus the dispatch's id. */
#include "sdk.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#if !IS_1X
void measure(const dispatch_info_t *info, async_correlation_t id, uint64_t start_ns, uint64_t end_ns) {
    (void)info, (void)id, (void)start_ns, (void)end_ns;
}
#else

static struct counter { char name[64], block[8], expression[160]; } counters[256];
static size_t counter_count;
static struct config { int gpu; size_t count; uint64_t counters[64]; } configs[256];

static void define(const char *name, const char *expression) {
    struct counter *counter = &counters[counter_count++];
    strcpy(counter->name, name);
    strcpy(counter->expression, expression);
    if (!*expression) memcpy(counter->block, name, strncmp(name, "SQ", 2) ? strcspn(name, "_") : 2);
}

/* The caches have many instances, so each of their counters also has a derived sum. */
static void define_all(const char *prefix, const char *suffixes) {
    char suffix[48], name[64], text[160];
    for (int used; sscanf(suffixes, "%47s%n", suffix, &used) == 1; suffixes += used) {
        snprintf(name, sizeof name, "%s%s", prefix, suffix);
        define(name, "");
        snprintf(text, sizeof text, "reduce(%s,sum)", name);
        if (!strncmp(name, "TC", 2)) define(strcat(name, "_sum"), text);
    }
}

__attribute__((constructor)) static void define_counters(void) {
    bool is_mi300 = setting("STANDIN_GFX", 90402) == 90402;
    define("CU_NUM", "constant");
    define_all("GRBM_", "COUNT GUI_ACTIVE");
    define_all("SQ_", "WAVES CYCLES BUSY_CYCLES WAVE_CYCLES BUSY_CU_CYCLES INSTS THREAD_CYCLES_VALU VALU_MFMA_BUSY_CYCLES");
    define_all("SQ_LDS_", "IDX_ACTIVE BANK_CONFLICT");
    define_all("SQ_ACTIVE_INST_", "VALU SCA FLAT VMEM MISC");
    define_all("SQ_INSTS_VALU_", "ADD_F16 MUL_F16 TRANS_F16 FMA_F16 ADD_F32 MUL_F32 TRANS_F32 FMA_F32 ADD_F64 MUL_F64");
    define_all("SQ_INSTS_VALU_", "TRANS_F64 FMA_F64 INT32 INT64");
    define_all("SQ_INSTS_VALU_MFMA_MOPS_", is_mi300 ? "I8 F8 F16 BF16 F32 F64" : "I8 F16 BF16 F32 F64");
    define_all("SQC_", "DCACHE_REQ DCACHE_HITS DCACHE_MISSES ICACHE_REQ ICACHE_HITS ICACHE_MISSES");
    define_all("TCP_", "TOTAL_CACHE_ACCESSES TCC_READ_REQ TCC_WRITE_REQ TCC_ATOMIC_WITH_RET_REQ TCC_ATOMIC_WITHOUT_RET_REQ");
    define_all("TCC_", "HIT MISS REQ BUBBLE");
    define_all(is_mi300 ? "TCC_EA0_" : "TCC_EA_", "RDREQ RDREQ_32B RDREQ_LEVEL WRREQ WRREQ_64B WRREQ_LEVEL");
    define("FETCH_SIZE", is_mi300 ? "(TCC_BUBBLE_sum*128+TCC_EA0_RDREQ_sum*64+TCC_EA0_RDREQ_32B_sum*32)/1024"
                                  : "(TCC_EA_RDREQ_sum*64+TCC_EA_RDREQ_32B_sum*32)/1024");
    define("WRITE_SIZE", is_mi300 ? "(TCC_EA0_WRREQ_sum+TCC_EA0_WRREQ_64B_sum)/32" : "(TCC_EA_WRREQ_sum+TCC_EA_WRREQ_64B_sum)/32");
}

int rocprofiler_iterate_agent_supported_counters(handle_t agent, int (*callback)(handle_t, handle_t *, size_t, void *), void *data) {
    handle_t ids[256];
    if (find_gpu(agent) < 0) return AGENT_NOT_FOUND;
    for (size_t index = 0; index < counter_count; index++) ids[index].handle = index;
    return callback(agent, ids, counter_count, data);
}

int rocprofiler_query_counter_info(handle_t id, int version, void *output) {
    struct info { handle_t id; const char *name, *description, *block, *expression; uint8_t is_constant : 1, is_derived : 1; };
    if (id.handle >= counter_count) return COUNTER_NOT_FOUND;
    if (version != 1) die("only version 0 of the counter info is modelled");
    struct counter *counter = &counters[id.handle];
    *(struct info *)output = (struct info){id, counter->name, "A stand-in.", counter->block, counter->expression, id.handle == 0, !*counter->block};
    return OK;
}

int rocprofiler_query_record_counter_id(uint64_t instance, handle_t *id) { return id->handle = instance >> 48, OK; }

static void need(size_t id, bool *is_needed) {
    char expression[160], *rest = strcpy(expression, counters[id].expression), *word;
    is_needed[id] = true;
    while ((word = strsep(&rest, "()*+/,")))
        for (size_t part = 0; part < counter_count; part++)
            if (!strcmp(word, counters[part].name)) need(part, is_needed);
}

int rocprofiler_create_counter_config(handle_t agent, const handle_t *ids, size_t count, handle_t *id) {
    struct { const char *block; int room; } limits[] = {{"SQ", setting("STANDIN_SQ_LIMIT", 8)}, {"TCC", 4}, {"TCP", 4}, {"GRBM", 2}};
    struct config config = {find_gpu(agent), count, {0}};
    bool is_needed[256] = {0};
    statistics.configs++;
    if (id->handle) die("a config id that is not zero would be extended");
    if (config.gpu < 0) return AGENT_NOT_FOUND;
    for (size_t index = 0; index < count; index++) {
        if (ids[index].handle >= counter_count) return COUNTER_NOT_FOUND;
        need(config.counters[index] = ids[index].handle, is_needed);
    }
    for (size_t index = 0; index < counter_count; index++)
        for (int block = 0; block < 4; block++)
            if (is_needed[index] && !strcmp(counters[index].block, limits[block].block) && --limits[block].room < 0)
                return EXCEEDS_HW_LIMIT;
    configs[id->handle = statistics.configs] = config;
    return OK;
}

typedef struct { uint64_t size; async_correlation_t correlation; uint64_t start_ns, end_ns; dispatch_info_t info; } counted_t;
struct value { uint64_t instance; double value; uint64_t dispatch, user_data; handle_t agent; };
static void (*choose_group)(counted_t, handle_t *, uint64_t *, void *);
static void (*take_values)(counted_t, struct value *, size_t, uint64_t, void *);

int rocprofiler_configure_callback_dispatch_counting_service(handle_t id, void *choose, void *a, void *take, void *b) {
    if (a || b) die("callback data is not modelled");
    if (find_context(id)->samples) return CONTEXT_CONFLICT;
    find_context(id)->counts = true, choose_group = choose, take_values = take;
    return OK;
}

static void count(counted_t dispatch) {
    struct value values[256];
    size_t used = 0;
    handle_t id = {0};
    uint64_t user_data = 0;
    statistics.serialised++;
    choose_group((counted_t){dispatch.size, dispatch.correlation, 0, 0, dispatch.info}, &id, &user_data, NULL);
    if (!id.handle) return;
    if (configs[id.handle].gpu != find_gpu(dispatch.info.agent)) die("a config of another agent");
    for (size_t index = 0; index < configs[id.handle].count; index++) {
        uint64_t counter = configs[id.handle].counters[index], instances = *counters[counter].block ? 4 : 1;
        double total = 400.0 * strlen(counters[counter].name) + dispatch.info.dispatch;
        for (uint64_t instance = 0; instance < instances; instance++)
            values[used++] = (struct value){counter << 48 | instance, total / instances, dispatch.info.dispatch, 0, dispatch.info.agent};
    }
    take_values(dispatch, values, used, user_data, NULL);
}

enum { STOCHASTIC = 1, HOST_TRAP };
static struct { struct buffer *buffer; int method; } samplers[8];
static const struct offer { uint64_t size; int method, unit; uint64_t least, most, flags; } offers[] = {
    {sizeof *offers, HOST_TRAP, 3, 512, 1 << 30, 0}, {sizeof *offers, STOCHASTIC, 2, 256, 1 << 30, 1}};

int rocprofiler_query_pc_sampling_agent_configurations(handle_t agent, int (*callback)(const struct offer *, size_t, void *), void *data) {
    if (!getenv("ROCPROFILER_PC_SAMPLING_BETA_ENABLED")) return NOT_IMPLEMENTED;
    return find_gpu(agent) < 0 ? AGENT_NOT_FOUND : callback(offers, setting("STANDIN_GFX", 90402) == 90402 ? 2 : 1, data);
}

int rocprofiler_configure_pc_sampling_service(handle_t id, handle_t agent, int method, int unit, uint64_t interval, handle_t buffer, int flags) {
    const struct offer *offer = &offers[method == STOCHASTIC];
    if (is_locked) return LOCKED;
    if (find_context(id)->counts) return CONTEXT_CONFLICT;
    if (find_gpu(agent) < 0 || unit != offer->unit || interval < offer->least || flags) return INVALID_ARGUMENT;
    find_context(id)->samples = true;
    samplers[find_gpu(agent)].buffer = find_buffer(buffer), samplers[find_gpu(agent)].method = method;
    return OK;
}

/* Two samples at offset 16 with 64 lanes, and one at 32 with 8. */
static void sample(const dispatch_info_t *info, uint64_t time_ns) {
    struct buffer *buffer = samplers[find_gpu(info->agent)].buffer;
    for (int index = 0; index < 3; index++) {
        uint64_t offset = index < 2 ? 16 : 32, lanes = index < 2 ? ~0ull : 0xff;
        struct { uint64_t size, hardware, code, offset, lanes, time_ns, dispatch, rest[4]; } trapped = {
            sizeof trapped, 0, info->kernel + 50, offset, lanes, time_ns, info->dispatch, {0}};
        struct { uint64_t size, flags, hardware, code, offset, lanes; dim3_t group; uint32_t waves; uint64_t time_ns, dispatch, rest[3]; } drawn = {
            sizeof drawn, 0, 0, info->kernel + 50, offset, lanes, {0, 0, 0}, 1, time_ns, info->dispatch, {0}};
        if (samplers[find_gpu(info->agent)].method == HOST_TRAP) buffer_add(buffer, 2, 2, &trapped, sizeof trapped);
        else buffer_add(buffer, 2, 3, &drawn, sizeof drawn);
    }
    buffer_add(buffer, 2, 1, &(uint64_t){8}, 8);
}

struct parameter { int type; uint64_t value, unused; };
static uint64_t traced_engines;
static int (*choose_trace)(handle_t, handle_t, async_correlation_t, uint64_t, uint64_t, void *, uint64_t *);
static void (*take_trace)(handle_t, int64_t, void *, size_t, uint64_t);

int rocprofiler_configure_dispatch_thread_trace_service(handle_t id, handle_t agent, const struct parameter *parameters, size_t count, void *choose, void *take, void *data) {
    (void)agent, (void)data;
    if (is_locked) return LOCKED;
    for (size_t index = 0; index < count; index++)
        if (parameters[index].type == 1) traced_engines = parameters[index].value;
    find_context(id)->traces = true, choose_trace = choose, take_trace = take;
    return OK;
}

/* Byte i of a trace is (i + dispatch + engine) % 251. */
static void trace(const dispatch_info_t *info, async_correlation_t id) {
    static unsigned char bytes[100000];
    uint64_t user_data = 0;
    if (choose_trace(info->agent, info->queue, id, info->kernel, info->dispatch, NULL, &user_data) != 3) return;
    for (int engine = 0; engine < 32; engine++) {
        if (!(traced_engines >> engine & 1)) continue;
        for (size_t index = 0; index < sizeof bytes; index++) bytes[index] = (index + info->dispatch + engine) % 251;
        take_trace(info->agent, engine, bytes, sizeof bytes, user_data);
    }
}

void measure(const dispatch_info_t *info, async_correlation_t id, uint64_t start_ns, uint64_t end_ns) {
    EACH_CONTEXT(context) {
        if (context->counts) count((counted_t){sizeof(counted_t), id, start_ns, end_ns, *info});
        if (context->samples) sample(info, start_ns);
        if (context->traces) trace(info, id);
    }
}
#endif
