"""write_otf2.py FOLDER: a planted archive, written with the OTF2 authors' own Python package.

Two ranks on hosts whose clocks are 1 s apart, on a communicator that reverses them. Rank 0 sends
10 and then 20 bytes, from two threads. Rank 1 posts both receives and completes the second first.
"""

import sys

import otf2
from otf2.enums import CollectiveOp, GroupType, Paradigm

with otf2.writer.open(sys.argv[1], timer_resolution=10**6) as trace:
    define = trace.definitions
    groups = [
        define.location_group(f"process {rank}", system_tree_parent=define.system_tree_node(f"host{rank}"))
        for rank in range(2)
    ]
    main = [define.location("main", group=group) for group in groups]
    helper = define.location("helper", group=groups[0])
    define.group("", group_type=GroupType.COMM_LOCATIONS, paradigm=Paradigm.MPI, members=main)
    reverse = define.group("reverse", group_type=GroupType.COMM_GROUP, paradigm=Paradigm.MPI, members=[1, 0])
    comm = define.comm("reverse", group=reverse)

    def call(location, name, start, end, event, *arguments):
        writer = trace.event_writer_from_location(location)
        region = define.region(name, paradigm=Paradigm.MPI)
        skew = 10**6 if location is main[1] else 0
        writer.enter(start + skew, region)
        getattr(writer, event)(end + skew, *arguments)
        writer.leave(end + skew, region)

    barrier = ("mpi_collective_end", CollectiveOp.BARRIER, comm, 2**32 - 1, 0, 0)
    call(main[0], "MPI_Barrier", 0, 100, *barrier)
    call(main[1], "MPI_Barrier", 98, 100, *barrier)
    call(main[1], "MPI_Irecv", 110, 111, "mpi_irecv_request", 1)
    call(main[1], "MPI_Irecv", 112, 113, "mpi_irecv_request", 2)
    call(helper, "MPI_Send", 200, 210, "mpi_send", 0, comm, 5, 10)
    call(main[0], "MPI_Send", 500, 510, "mpi_send", 0, comm, 5, 20)
    call(main[1], "MPI_Wait", 120, 520, "mpi_irecv", 1, comm, 5, 20, 2)
    call(main[1], "MPI_Wait", 530, 531, "mpi_irecv", 1, comm, 5, 10, 1)
    call(main[0], "MPI_Barrier", 699, 700, *barrier)
    call(main[1], "MPI_Barrier", 600, 700, *barrier)
