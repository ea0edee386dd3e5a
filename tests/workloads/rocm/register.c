/* rocprofiler-register: loads the SDK if it sees a tool, by the unversioned name, or aborts. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

int rocprofiler_register_library_api_table(const char *name, uint32_t (*import)(void), uint32_t version,
                                           void **tables, uint64_t count, uint64_t *id) {
    (void)import, *id = 1;
    if (!dlsym(RTLD_DEFAULT, "rocprofiler_configure")) return 1;
    int (*give)(const char *, uint64_t, uint64_t, void **, uint64_t) = dlsym(RTLD_DEFAULT, "rocprofiler_set_api_table");
    void *sdk = give ? NULL : dlopen("librocprofiler-sdk.so", RTLD_LAZY | RTLD_GLOBAL);
    if (sdk) give = dlsym(sdk, "rocprofiler_set_api_table");
    if (!give) {
        fputs("stand-in: librocprofiler-sdk.so failed to load\n", stderr);
        abort();
    }
    return give(name, version, 0, tables, count);
}
