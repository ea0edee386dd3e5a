#!/bin/bash
# Records one step, with nothing installed in Slurm:  sbatch wrapper.sbatch ./app input.dat
#SBATCH --nodes=4
#SBATCH --ntasks-per-node=8
#SBATCH --time=30

run=run-$SLURM_JOB_ID
srun rocprof-dist -o "$run" --defer -- "$@"
status=$?

# After a crash too. To free the nodes sooner, leave this for a login node.
rocprof-dist report "$run"
exit "$status"
