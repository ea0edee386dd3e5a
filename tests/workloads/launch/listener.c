/* Prints the number of every signal that it receives, and ends after SIGWINCH. */
#include <signal.h>
#include <stdio.h>

int main(void) {
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    setvbuf(stdout, NULL, _IOLBF, 0);
    puts("ready");
    for (int signal = 0; signal != SIGWINCH;)
        if (sigwait(&all, &signal) == 0) printf("%d\n", signal);
    return 0;
}
