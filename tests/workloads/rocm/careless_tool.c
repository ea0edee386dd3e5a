/* A tool that makes the mistake that MISTAKE names, to show that the stand-in punishes it. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SDK(name, ...) ((int (*)())dlsym(RTLD_DEFAULT, "rocprofiler_" #name))(__VA_ARGS__)

static uint64_t context, buffer;

static int makes(const char *mistake) { return !strcmp(getenv("MISTAKE"), mistake); }

static void ignore(void) {}

static void on_records(void) {
    if (makes("flush in callback")) SDK(flush_buffer, buffer);
}

static int initialize(void) {
    SDK(create_context, &context);
    SDK(create_buffer, context, 4096ul, 2048ul, makes("discard") ? 1 : 2, on_records, NULL, &buffer);
    SDK(configure_buffer_tracing_service, context, makes("unknown kind") ? 39 : 11, NULL, 0ul, buffer);
    if (makes("streams")) SDK(configure_callback_tracing_service, context, 20, NULL, 0ul, ignore, NULL);
    if (makes("counters")) SDK(configure_callback_dispatch_counting_service, context, ignore, NULL, ignore, NULL);
    return SDK(start_context, context);
}

static void finalize(void) {
    if (makes("late")) printf("status %d\n", SDK(create_context, &(uint64_t){0}));
    if (!makes("no flush")) SDK(flush_buffer, buffer);
}

void *rocprofiler_configure(void) {
    static struct { size_t size; void *initialize, *finalize, *data; } result = {sizeof result, initialize, finalize, NULL};
    return &result;
}
