/* Calls every kind of MPI function on 3 ranks, and works out by hand what each call moves.
 * Arguments that MPI ignores at a rank hold rubbish there. */
#include "expect.h"

#define WORLD MPI_COMM_WORLD
#define IGNORE MPI_STATUS_IGNORE
#define RUBBISH ((void *)16)

static int rank, next, previous, flag, out[256], in[256];
static MPI_Request r[4];

static void point_to_point(void) {
    static char pool[4096];
    void *detached;
    int size, index, done, indices[2];
    MPI_Message message;
    MPI_Buffer_attach(pool, sizeof pool);
#define PASS(count, send) /* The barrier makes a ready send legal. */ \
    DO(MPI_Irecv(in, 256, MPI_INT, previous, count, WORLD, r)); \
    DO(MPI_Barrier(WORLD)); \
    MOVE(4 * count, 0, send); \
    MOVE(0, 4 * count, MPI_Waitall(2, r, MPI_STATUSES_IGNORE))
    r[1] = MPI_REQUEST_NULL;
    PASS(1, MPI_Send(out, 1, MPI_INT, next, 1, WORLD));
    PASS(2, MPI_Ssend(out, 2, MPI_INT, next, 2, WORLD));
    PASS(3, MPI_Bsend(out, 3, MPI_INT, next, 3, WORLD));
    PASS(4, MPI_Rsend(out, 4, MPI_INT, next, 4, WORLD));
    PASS(5, MPI_Isend(out, 5, MPI_INT, next, 5, WORLD, r + 1));
    PASS(6, MPI_Issend(out, 6, MPI_INT, next, 6, WORLD, r + 1));
    PASS(7, MPI_Ibsend(out, 7, MPI_INT, next, 7, WORLD, r + 1));
    PASS(8, MPI_Irsend(out, 8, MPI_INT, next, 8, WORLD, r + 1));

    MPI_Datatype column;
    MPI_Type_vector(3, 1, 10, MPI_INT, &column);
    MPI_Type_commit(&column);
    MOVE(24, 24, MPI_Sendrecv(out, 2, column, next, 9, in, 256, MPI_INT, MPI_ANY_SOURCE, 9, WORLD, IGNORE));
    MOVE(40, 40, MPI_Sendrecv_replace(in, 10, MPI_INT, next, 10, previous, 10, WORLD, IGNORE));
    DO(MPI_Send(out, 5, MPI_INT, MPI_PROC_NULL, 0, WORLD));
    DO(MPI_Recv(in, 5, MPI_INT, MPI_PROC_NULL, 0, WORLD, IGNORE));

    for (int tag = 11; tag <= 20; tag++) MOVE(4 * tag, 0, MPI_Bsend(out, tag, MPI_INT, next, tag, WORLD));
    DO(MPI_Probe(MPI_ANY_SOURCE, 11, WORLD, IGNORE));
    do DO(MPI_Iprobe(previous, 11, WORLD, &flag, IGNORE)); while (!flag);
    MOVE(0, 44, MPI_Recv(in, 256, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, IGNORE));
    DO(MPI_Mprobe(previous, 12, WORLD, &message, IGNORE));
    MOVE(0, 48, MPI_Mrecv(in, 256, MPI_INT, &message, IGNORE));
    do DO(MPI_Improbe(MPI_ANY_SOURCE, 13, WORLD, &flag, &message, IGNORE)); while (!flag);
    DO(MPI_Imrecv(in, 256, MPI_INT, &message, r));
    MOVE(0, 52, MPI_Wait(r, IGNORE));
#define POST(tag) DO(MPI_Irecv(in, 256, MPI_INT, MPI_ANY_SOURCE, tag, WORLD, r + 1))
    POST(14);
    MOVE(0, 56, MPI_Waitany(2, r, &index, IGNORE));
    POST(15);
    MOVE(0, 60, MPI_Waitsome(2, r, &done, indices, MPI_STATUSES_IGNORE));
    POST(16);
    do MOVE(0, flag ? 64 : 0, MPI_Test(r + 1, &flag, IGNORE)); while (!flag);
    POST(17);
    do MOVE(0, flag ? 68 : 0, MPI_Testany(2, r, &index, &flag, IGNORE)); while (!flag);
    POST(18);
    do MOVE(0, done ? 72 : 0, MPI_Testsome(2, r, &done, indices, MPI_STATUSES_IGNORE)); while (!done);
    POST(19);
    do MOVE(0, flag ? 76 : 0, MPI_Testall(2, r, &flag, MPI_STATUSES_IGNORE)); while (!flag);
    POST(20);
    do DO(MPI_Request_get_status(r[1], &flag, IGNORE)); while (!flag);
    MOVE(0, 80, MPI_Wait(r + 1, IGNORE));
    DO(MPI_Waitany(2, r, &index, IGNORE));
    DO(MPI_Waitsome(2, r, &done, indices, MPI_STATUSES_IGNORE));

    DO(MPI_Recv_init(in, 256, MPI_INT, MPI_ANY_SOURCE, 21, WORLD, r));
    DO(MPI_Send_init(out, 21, MPI_INT, next, 21, WORLD, r + 1));
    for (int round = 0; round < 3; round++) {
        MOVE(84, 0, MPI_Startall(2, r));
        MOVE(0, 84, MPI_Waitall(2, r, MPI_STATUSES_IGNORE));
    }
    DO(MPI_Start(r));
    MOVE(84, 0, MPI_Start(r + 1));
    MOVE(0, 84, MPI_Waitall(2, r, MPI_STATUSES_IGNORE));
    DO(MPI_Wait(r, IGNORE));
    DO(MPI_Request_free(r));
    DO(MPI_Request_free(r + 1));
    DO(MPI_Buffer_detach(&detached, &size));
}

static void collectives(void) {
    int counts[] = {1, 2, 3}, places[] = {0, 10, 20}, mine[] = {rank + 1, rank + 1, rank + 1}, own = 4 * (rank + 1);
    int root = rank == 1, *root_counts = root ? counts : RUBBISH, *root_places = root ? places : RUBBISH;
    int ones[] = {1, 1, 1}, offsets[] = {0, 16, 32};
    MPI_Datatype types[] = {MPI_CHAR, MPI_SHORT, MPI_INT}, my_types[] = {types[rank], types[rank], types[rank]};
/* The blocking form, then the non-blocking one. */
#define BOTH(sent, received, blocking, nonblocking, ...) \
    MOVE(sent, received, blocking(__VA_ARGS__)); \
    MOVE(sent, received, nonblocking(__VA_ARGS__, r)); \
    DO(MPI_Wait(r, IGNORE))
    BOTH(0, 0, MPI_Barrier, MPI_Ibarrier, WORLD);
    BOTH(root * 20, !root * 20, MPI_Bcast, MPI_Ibcast, in, 5, MPI_INT, 1, WORLD);
    BOTH(24, root * 24, MPI_Reduce, MPI_Ireduce, out, in, 6, MPI_INT, MPI_SUM, 1, WORLD);
    BOTH(28, 28, MPI_Allreduce, MPI_Iallreduce, MPI_IN_PLACE, in, 7, MPI_INT, MPI_SUM, WORLD);
    BOTH(8, 8, MPI_Scan, MPI_Iscan, out, in, 2, MPI_INT, MPI_SUM, WORLD);
    BOTH(8, 8, MPI_Exscan, MPI_Iexscan, out, in, 2, MPI_INT, MPI_SUM, WORLD);
    BOTH(24, own, MPI_Reduce_scatter, MPI_Ireduce_scatter, out, in, counts, MPI_INT, MPI_SUM, WORLD);
    BOTH(24, 8, MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block, out, in, 2, MPI_INT, MPI_SUM, WORLD);
    BOTH(8, root * 24, MPI_Gather, MPI_Igather, root ? MPI_IN_PLACE : out, root ? 99 : 2, MPI_INT, in, root ? 2 : 99, MPI_INT, 1, WORLD);
    BOTH(own, root * 24, MPI_Gatherv, MPI_Igatherv, out, rank + 1, MPI_INT, in, root_counts, root_places, MPI_INT, 1, WORLD);
    BOTH(root * 24, 8, MPI_Scatter, MPI_Iscatter, out, 2, root ? MPI_INT : MPI_DATATYPE_NULL, in, 2, MPI_INT, 1, WORLD);
    BOTH(root * 24, own, MPI_Scatterv, MPI_Iscatterv, out, root_counts, root_places, MPI_INT, in, rank + 1, MPI_INT, 1, WORLD);
    BOTH(8, 24, MPI_Allgather, MPI_Iallgather, out, 2, MPI_INT, in, 2, MPI_INT, WORLD);
    BOTH(own, 24, MPI_Allgatherv, MPI_Iallgatherv, MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, in, counts, places, MPI_INT, WORLD);
    BOTH(24, 24, MPI_Alltoall, MPI_Ialltoall, MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, in, 2, MPI_INT, WORLD);
    BOTH(24, 3 * own, MPI_Alltoallv, MPI_Ialltoallv, out, counts, places, MPI_INT, in, mine, places, MPI_INT, WORLD);
    BOTH(7, 3 << rank, MPI_Alltoallw, MPI_Ialltoallw, out, ones, offsets, types, in, ones, offsets, my_types, WORLD);

    /* In a line, the ends have one neighbour. In the ring, each has one source and one destination. */
    int three = 3, no = 0, sides = rank == 1 ? 2 : 1, twos[] = {2, 2};
    MPI_Aint wide_offsets[] = {0, 16};
    MPI_Comm line, ring;
    DO(MPI_Cart_create(WORLD, 1, &three, &no, 0, &line));
    DO(MPI_Dist_graph_create_adjacent(WORLD, 1, &previous, ones, 1, &next, ones, MPI_INFO_NULL, 0, &ring));
    BOTH(8, 8 * sides, MPI_Neighbor_allgather, MPI_Ineighbor_allgather, out, 2, MPI_INT, in, 2, MPI_INT, line);
    BOTH(8, 8 * sides, MPI_Neighbor_allgatherv, MPI_Ineighbor_allgatherv, out, 2, MPI_INT, in, twos, places, MPI_INT, line);
    BOTH(8 * sides, 8 * sides, MPI_Neighbor_alltoall, MPI_Ineighbor_alltoall, out, 2, MPI_INT, in, 2, MPI_INT, line);
    BOTH(8, 8, MPI_Neighbor_alltoallv, MPI_Ineighbor_alltoallv, out, twos, places, MPI_INT, in, twos, places, MPI_INT, ring);
    BOTH(2, 2, MPI_Neighbor_alltoallw, MPI_Ineighbor_alltoallw, out, twos, wide_offsets, types, in, twos, wide_offsets, types, ring);
    DO(MPI_Comm_free(&line));
    DO(MPI_Comm_free(&ring));
}

static void communicators(void) {
    MPI_Comm copy, part, inter, merged, pair, node;
    MPI_Group everyone, two;
    DO(MPI_Comm_idup(WORLD, &copy, r));
    DO(MPI_Wait(r, IGNORE));
    DO(MPI_Comm_set_name(copy, "copy"));
    DO(MPI_Comm_split_type(copy, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node));
    /* Ranks 2 and 0, in that order, and rank 1. */
    DO(MPI_Comm_split(copy, rank % 2, -rank, &part));
    DO(MPI_Intercomm_create(part, 0, WORLD, rank == 1 ? 2 : 1, 77, &inter));
    DO(MPI_Comm_set_name(inter, "inter"));
    MOVE(rank == 2 ? 12 : 0, rank == 1 ? 12 : 0,
         MPI_Bcast(in, 3, MPI_INT, rank == 2 ? MPI_ROOT : rank == 0 ? MPI_PROC_NULL : 0, inter));
    if (rank == 1) MOVE(120, 0, MPI_Send(out, 30, MPI_INT, 1, 30, inter));
    if (rank == 0) MOVE(0, 120, MPI_Recv(in, 30, MPI_INT, 0, 30, inter, IGNORE));
    DO(MPI_Intercomm_merge(inter, rank == 1, &merged));
    DO(MPI_Comm_set_name(merged, "merged"));
    DO(MPI_Barrier(merged));
    MPI_Comm_group(WORLD, &everyone);
    MPI_Group_incl(everyone, 2, (int[]){1, 2}, &two);
    DO(MPI_Comm_create(WORLD, two, &pair));
    if (rank > 0) {
        DO(MPI_Comm_free(&pair));
        DO(MPI_Comm_create_group(WORLD, two, 5, &pair));
        DO(MPI_Comm_set_name(pair, "pair"));
        DO(MPI_Barrier(pair));
    }
    DO(MPI_Barrier(MPI_COMM_SELF));
}

static void one_sided(void) {
    int *base, old;
    MPI_Win win;
    DO(MPI_Win_allocate(1024, 4, MPI_INFO_NULL, WORLD, &base, &win));
    DO(MPI_Win_fence(0, win));
    MOVE(12, 0, MPI_Put(out, 3, MPI_INT, next, 0, 3, MPI_INT, win));
    MOVE(0, 16, MPI_Get(in, 4, MPI_INT, next, 10, 4, MPI_INT, win));
    MOVE(20, 0, MPI_Accumulate(out, 5, MPI_INT, next, 20, 5, MPI_INT, MPI_SUM, win));
    DO(MPI_Win_fence(MPI_MODE_NOSUCCEED, win));
    DO(MPI_Win_lock(MPI_LOCK_SHARED, next, 0, win));
    MOVE(8, 8, MPI_Get_accumulate(out, 2, MPI_INT, in, 2, MPI_INT, next, 30, 2, MPI_INT, MPI_SUM, win));
    MOVE(0, 4, MPI_Fetch_and_op(NULL, &old, MPI_INT, next, 40, MPI_NO_OP, win));
    MOVE(4, 4, MPI_Compare_and_swap(out, out + 1, in + 9, MPI_INT, next, 50, win));
    MOVE(24, 0, MPI_Rput(out, 6, MPI_INT, next, 60, 6, MPI_INT, win, r));
    DO(MPI_Wait(r, IGNORE));
    DO(MPI_Win_flush(next, win));
    DO(MPI_Win_unlock(next, win));
    DO(MPI_Win_free(&win));
}

/* These make MPI calls of their own inside, which are not the program's. */
static void files(void) {
    MPI_File file;
    DO(MPI_File_open(WORLD, "data", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file));
    MOVE(40, 0, MPI_File_write_at_all(file, 40 * rank, out, 10, MPI_INT, IGNORE));
    MOVE(8, 0, MPI_File_iwrite_at(file, 120 + 8 * rank, out, 2, MPI_INT, r));
    DO(MPI_Wait(r, IGNORE));
    DO(MPI_File_sync(file));
    DO(MPI_Barrier(WORLD));
    MOVE(0, 20, MPI_File_read_all(file, in, 5, MPI_INT, IGNORE));
    /* The file ends 24 bytes on. */
    MOVE(0, 24, MPI_File_read_at(file, 120, in, 100, MPI_INT, IGNORE));
    DO(MPI_File_close(&file));
}

static void mpi_4(void) {
#if MPI_VERSION >= 4
    MPI_Count counts[] = {1, 2, 3};
    MPI_Aint places[] = {0, 10, 20};
    DO(MPI_Irecv_c(in, 256, MPI_INT, previous, 22, WORLD, r));
    MOVE(88, 0, MPI_Send_c(out, 22, MPI_INT, next, 22, WORLD));
    MOVE(0, 88, MPI_Wait(r, IGNORE));
    MOVE(4 * (rank + 1), 24, MPI_Allgatherv_c(out, rank + 1, MPI_INT, in, counts, places, MPI_INT, WORLD));
    MOVE(92, 0, MPI_Isendrecv(out, 23, MPI_INT, next, 23, in, 23, MPI_INT, previous, 23, WORLD, r));
    MOVE(0, 92, MPI_Wait(r, IGNORE));
    DO(MPI_Allreduce_init(out, in, 3, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, r));
    MOVE(12, 12, MPI_Start(r));
    DO(MPI_Wait(r, IGNORE));
    DO(MPI_Request_free(r));
    DO(MPI_Precv_init(in, 2, 5, MPI_INT, previous, 24, WORLD, MPI_INFO_NULL, r));
    DO(MPI_Psend_init(out, 2, 5, MPI_INT, next, 24, WORLD, MPI_INFO_NULL, r + 1));
    MOVE(40, 40, MPI_Startall(2, r));
    DO(MPI_Pready_range(0, 1, r[1]));
    DO(MPI_Waitall(2, r, MPI_STATUSES_IGNORE));
    DO(MPI_Request_free(r));
    DO(MPI_Request_free(r + 1));
#endif
}

int main(int argc, char **argv) {
    DO(MPI_Init(&argc, &argv));
    MPI_Comm_rank(WORLD, &rank);
    next = (rank + 1) % 3;
    previous = (rank + 2) % 3;
    point_to_point();
    collectives();
    communicators();
    one_sided();
    files();
    mpi_4();
    DO(MPI_Finalize());
    write_expected(rank);
    return 0;
}
