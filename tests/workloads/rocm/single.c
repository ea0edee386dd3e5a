/* One process on the stand-in. Its arguments are a list of things to do. */
#define _GNU_SOURCE
#include "runtime.h"
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static struct kernel add = {"_Z10add_kerneli.kd", 8, 0}, multiply = {"_Z15multiply_kerneli.kd", 8, 0};

static void launch(long count) {
    while (count--) {
        hipLaunchKernel(&add, 128, STREAM_PER_THREAD, 100);
        hipLaunchKernel(&multiply, 128, NULL, 200);
    }
}

static void reduce(long count) {
    ncclComm_t comm;
    ncclCommInitRank(&comm, 1, (ncclUniqueId){"id"}, 0);
    ncclGroupStart();
    while (count--) ncclAllReduce(1, ncclInt32, comm);
    ncclGroupEnd();
}

/* By name, and as ctypes does, through the library's own handle. */
static void mark_both_ways(void) {
    void *library = dlopen("libruntime.so", RTLD_LAZY | RTLD_NOLOAD);
    roctxRangePushA("linked");
    ((int (*)(const char *))dlsym(library, "roctxRangePushA"))("looked up");
    ((int (*)(void))dlsym(library, "roctxRangePop"))();
    roctxRangePop();
    roctxRangeStop(roctxRangeStartA("started"));
    uint64_t id = ((uint64_t(*)(const char *))dlsym(library, "roctxRangeStartA"))("started, looked up");
    ((void (*)(uint64_t))dlsym(library, "roctxRangeStop"))(id);
}

static void fork_and_wait(void) {
    int status;
    if (fork() == 0) {
        alarm(getenv("CHILD_LIMIT_S") ? atoi(getenv("CHILD_LIMIT_S")) : 60);
        roctxRangePushA("child");
        roctxRangePop();
        printf("child done\n");
        exit(7);
    }
    wait(&status);
    printf("child status %d\n", WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status));
}

int main(int argc, char **argv) {
    for (int index = 1; index < argc; index++) {
        const char *word = argv[index];
        if (!strcmp(word, "launch")) launch(atol(argv[++index]));
        else if (!strcmp(word, "reduce")) reduce(atol(argv[++index]));
        else if (!strcmp(word, "synchronize")) hipDeviceSynchronize();
        else if (!strcmp(word, "roctx")) mark_both_ways();
        else if (!strcmp(word, "fork")) fork_and_wait();
        else if (!strcmp(word, "sleep")) sleep(atoi(argv[++index]));
        else if (!strcmp(word, "_exit")) _exit(0);
        else return 2;
    }
}
