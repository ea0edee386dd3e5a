/* Leaves from a signal handler, which very likely interrupts the definition of a new name. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

void roctxMarkA(const char *) __attribute__((weak));

static void leave(int number) { exit(7); }

int main(void) {
    char name[32];
    signal(SIGALRM, leave);
    ualarm(20000, 0);
    for (long step = 0;; step++) {
        sprintf(name, "step %ld", step);
        roctxMarkA(name);
    }
}
