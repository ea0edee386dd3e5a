/* Preloaded by the plugin into hydra_pmi_proxy alone, to put rocprof-dist before the ranks it starts. */
#define _GNU_SOURCE
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "task.h"

/* The plugin put this library first in the list. The ranks get the rest. */
__attribute__((constructor)) static void leave_preload(void) {
    const char *list = getenv("LD_PRELOAD"), *rest = list ? strchr(list, ':') : NULL;
    if (rest && rest[1]) setenv("LD_PRELOAD", rest + 1, 1);
    else unsetenv("LD_PRELOAD");
}

int execvp(const char *file, char *const argv[]) {
    size_t count = 0;
    while (argv[count]) count++;
    char *executable = getenv(PATH_VARIABLE), **wrapped = calloc(count + 4, sizeof *wrapped);
    if (executable && wrapped && getenv("MPI_LOCALRANKID")) {
        memcpy(wrapped, (char *[]){executable, TASK_COMMAND, "--"}, 3 * sizeof *wrapped);
        memcpy(wrapped + 3, argv, count * sizeof *wrapped);
        execv(executable, wrapped);
    }
    free(wrapped);
    return execvpe(file, argv, environ);
}
