/* Every ROCTx call, with no library to provide them. */
#include <pthread.h>
#include <stdint.h>
#include <unistd.h>

#define WEAK __attribute__((weak))
WEAK void roctxMarkA(const char *), roctxRangeStop(uint64_t);
WEAK int roctxRangePushA(const char *), roctxRangePop(void), roctxGetThreadId(uint64_t *);
WEAK int roctxProfilerPause(uint64_t), roctxProfilerResume(uint64_t);
WEAK uint64_t roctxRangeStartA(const char *);

static void *stop(void *id) {
    roctxRangeStop((uint64_t)id);
    return NULL;
}

int main(void) {
    char name[] = "step 0";
    uint64_t tid;
    pthread_t thread;
    int wrong = roctxRangePop() >= 0 || roctxRangePushA("outer") != 0;
    for (; name[5] < '2'; name[5]++) {
        wrong |= roctxRangePushA(name) != 1;
        usleep(20000);
        wrong |= roctxRangePop() != 1;
    }
    pthread_create(&thread, NULL, stop, (void *)roctxRangeStartA("handed over"));
    pthread_join(thread, NULL);
    roctxGetThreadId(&tid);
    roctxProfilerPause(tid);
    roctxMarkA("paused");
    roctxRangePushA("paused");
    roctxRangePop();
    roctxProfilerResume(tid);
    roctxMarkA("mark \xff");
    roctxMarkA(NULL);
    roctxRangePop();
    roctxRangePushA("left open");
    return wrong;
}
