"""ring.cpp in Python, which loads MPI out of the global scope and asks for MPI_THREAD_MULTIPLE."""

import subprocess
from array import array

from mpi4py import MPI

world = MPI.COMM_WORLD
for _ in range(10):
    request = world.Irecv(array("d", [0] * 8), source=MPI.ANY_SOURCE)
    world.Send(array("d", [0] * 3), dest=1 - world.rank, tag=7)
    request.Wait()
    world.Allreduce(MPI.IN_PLACE, array("i", [0, 0]))
world.Set_name("everyone")
world.Barrier()
subprocess.run(["true"], check=True)
