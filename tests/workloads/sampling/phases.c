// Spends known CPU times in known functions, touches 64 MB and writes 8 MB.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static double thread_seconds(void) {
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

__attribute__((noipa)) static void burn(double seconds) {
    for (double end = thread_seconds() + seconds; thread_seconds() < end;)
        for (volatile int i = 0; i < 100000; i++) {
        }
}

__attribute__((noipa)) static void assemble(void) { burn(0.6); }
__attribute__((noipa)) static void solve(void) { burn(0.2); }

int main(void) {
    // The agent needs a core before it can attach.
    usleep(300000);
    char *memory = memset(malloc(64 << 20), 1, 64 << 20);
    FILE *sink = fopen("/dev/null", "w");
    fwrite(memory, 1, 8 << 20, sink);
    fclose(sink);
    assemble();
    solve();
    usleep(300000);
}
