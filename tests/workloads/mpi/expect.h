/* Lets a program say what a profile of it must show. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static struct { char name[64]; long calls, sent, received; } expected[400];

static void expect(const char *call, long sent, long received) {
    char name[64] = {0};
    memcpy(name, call, strcspn(call, "("));
    int at = 0;
    while (expected[at].calls && strcmp(expected[at].name, name)) at++;
    strcpy(expected[at].name, name);
    expected[at].calls++;
    expected[at].sent += sent;
    expected[at].received += received;
}

/* Makes a call that sends and receives this many bytes. */
#define MOVE(sent, received, call) (call, expect(#call, sent, received))
#define DO(call) MOVE(0, 0, call)

/* Writes `expected.RANK`, with a line for each function: name, calls, bytes sent, bytes received. */
static void write_expected(int rank) {
    char path[32];
    sprintf(path, "expected.%d", rank);
    FILE *file = fopen(path, "w");
    for (int at = 0; expected[at].calls; at++)
        fprintf(file, "%s %ld %ld %ld\n", expected[at].name, expected[at].calls, expected[at].sent, expected[at].received);
    fclose(file);
}
