#!/bin/bash
# Records a program in an Apptainer image:  sbatch container.sbatch app.sif /opt/app/bin/app
#SBATCH --nodes=4
#SBATCH --ntasks-per-node=8
#SBATCH --time=30

image=$1
shift
run=$PWD/run-$SLURM_JOB_ID

# The agent runs inside the container, beside its rank. It is one file, which needs a glibc no older
# than the one that it was built with. Ranks meet through the run folder and the host's network, and
# know themselves by Slurm's variables, so do not use --cleanenv or --net.
srun apptainer exec --rocm --bind "$(command -v rocprof-dist):/opt/rocprof-dist" --bind "$PWD" "$image" \
    /opt/rocprof-dist -o "$run" --defer -- "$@"
status=$?

# Call sites are named from the program's files, so merge where those are.
prefix=$(dirname "$(dirname "$(command -v rocprof-dist)")")
apptainer exec --bind "$prefix:/opt/profiler" --bind "$PWD" "$image" /opt/profiler/bin/rocprof-dist report "$run"
exit "$status"
