/* The stand-in SDK's buffers, each delivered by a thread of its own. */
#include "sdk.h"
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { DISCARD = 1, LOSSLESS };

struct header { uint32_t category, kind; void *payload; };
typedef void deliver_t(handle_t, handle_t, struct header **, size_t, void *, uint64_t);

static struct buffer {
    size_t capacity, watermark, used, count, flushes;
    int policy;
    char *bytes;
    struct header *headers, **pointers;
    deliver_t *deliver;
    void *data;
    pthread_mutex_t lock;
    sem_t is_full, is_delivered;
} buffers[8];
static size_t buffer_count;
static __thread bool is_callback_thread;

static void *serve(void *argument) {
    struct buffer *buffer = argument;
    uint64_t drops = setting("STANDIN_DROPS", 0);
    is_callback_thread = true;
    for (;;) {
        while (sem_wait(&buffer->is_full)) {}
        uint64_t before = now_ns(CLOCK_THREAD_CPUTIME_ID);
        buffer->deliver((handle_t){0}, (handle_t){200 + buffer - buffers}, buffer->pointers, buffer->count, buffer->data, drops);
        statistics.callback_ns += now_ns(CLOCK_THREAD_CPUTIME_ID) - before;
        statistics.records += buffer->count;
        sem_post(&buffer->is_delivered);
    }
}

static void start_thread(struct buffer *buffer) {
    pthread_t thread;
    pthread_mutex_init(&buffer->lock, NULL);
    sem_init(&buffer->is_full, 0, 0);
    sem_init(&buffer->is_delivered, 0, 0);
    pthread_create(&thread, NULL, serve, buffer);
}

/* A child keeps its parent's records, and so delivers them a second time. */
void buffers_after_fork(void) {
    for (size_t index = 0; index < buffer_count; index++) start_thread(&buffers[index]);
}

struct buffer *find_buffer(handle_t id) {
    if (id.handle - 200 >= buffer_count) die("no such buffer");
    return &buffers[id.handle - 200];
}

int rocprofiler_create_buffer(handle_t context, size_t capacity, size_t watermark, int policy, deliver_t *deliver, void *data, handle_t *id) {
    if (is_locked) return LOCKED;
    if (id->handle) return ALREADY_CONFIGURED;
    if (watermark > capacity || (policy != DISCARD && policy != LOSSLESS)) return INVALID_ARGUMENT;
    find_context(context);
    buffers[buffer_count] = (struct buffer){
        .capacity = capacity, .watermark = watermark, .policy = policy, .bytes = malloc(capacity),
        .headers = malloc(capacity), .pointers = malloc(capacity), .deliver = deliver, .data = data};
    start_thread(&buffers[buffer_count]);
    id->handle = 200 + buffer_count++;
    return OK;
}

int rocprofiler_create_callback_thread(handle_t *id) { return is_locked ? LOCKED : (id->handle = 1, OK); }

int rocprofiler_assign_callback_thread(handle_t buffer, handle_t thread) {
    return is_locked ? LOCKED : find_buffer(buffer) && thread.handle == 1 ? OK : INVALID_ARGUMENT;
}

/* Producers wait for the whole callback. Afterwards the records are no longer there to be read. */
static void flush(struct buffer *buffer) {
    buffer->flushes++;
    if (!buffer->count) return;
    sem_post(&buffer->is_full);
    while (sem_wait(&buffer->is_delivered)) {}
    memset(buffer->bytes, 0xff, buffer->used);
    buffer->used = buffer->count = 0;
}

int rocprofiler_flush_buffer(handle_t id) {
    struct buffer *buffer = find_buffer(id);
    if (is_finalized) return FINALIZED;
    if (is_callback_thread) die("a flush from a callback would hang");
    pthread_mutex_lock(&buffer->lock);
    flush(buffer);
    pthread_mutex_unlock(&buffer->lock);
    return OK;
}

void buffer_add(struct buffer *buffer, uint32_t category, uint32_t kind, const void *record, size_t size) {
    pthread_mutex_lock(&buffer->lock);
    if (buffer->used + size > buffer->capacity) flush(buffer);
    /* Discarding loses all between an odd flush and the next, uncounted. */
    if (buffer->policy == LOSSLESS || buffer->flushes % 2 == 0) {
        buffer->headers[buffer->count] = (struct header){category, kind, memcpy(buffer->bytes + buffer->used, record, size)};
        buffer->pointers[buffer->count] = &buffer->headers[buffer->count];
        buffer->used += size, buffer->count++;
        if (buffer->used >= buffer->watermark) flush(buffer);
    }
    pthread_mutex_unlock(&buffer->lock);
}
