#!/bin/bash
# Records every step through the SPANK plugin:  sbatch plugin.sbatch ./app input.dat
#SBATCH --nodes=4
#SBATCH --ntasks-per-node=8
#SBATCH --time=30
#SBATCH --rocprof-dist=--defer

srun --rocprof-dist=off hostname
srun "$@" # Into rocprof-dist-JOB.STEP.
