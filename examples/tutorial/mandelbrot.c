// Counts the points of the Mandelbrot set, for a few frames. Each rank takes some of the rows.
//
//   mandelbrot          each rank gets one block of rows
//   mandelbrot cyclic   the rows are dealt out like cards
#include <mpi.h>
#include <stdio.h>
#include <string.h>

enum { SIDE = 400, FRAMES = 20, MAX_STEPS = 600 };

// Rows near the axis hold most of the set, whose points take the longest.
__attribute__((noinline)) static long count_row(int row, int frame) {
    long inside = 0;
    double y = 1.2 * row / SIDE;
    for (int column = 0; column < SIDE; column++) {
        double x = -2.0 + 2.6 * (column + 0.05 * frame) / SIDE, re = 0, im = 0;
        int step = 0;
        for (; step < MAX_STEPS && re * re + im * im < 4; step++) {
            double next = re * re - im * im + x;
            im = 2 * re * im + y;
            re = next;
        }
        inside += step == MAX_STEPS;
    }
    return inside;
}

int main(int argc, char **argv) {
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    int is_cyclic = argc > 1 && strcmp(argv[1], "cyclic") == 0;

    long total = 0;
    for (int frame = 0; frame < FRAMES; frame++) {
        long mine = 0, all;
        for (int row = 0; row < SIDE; row++) {
            int owner = is_cyclic ? row % size : row * size / SIDE;
            if (owner == rank) mine += count_row(row, frame);
        }
        MPI_Allreduce(&mine, &all, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
        total += all;
    }
    if (rank == 0) printf("%ld points are in the set\n", total);
    return MPI_Finalize();
}
