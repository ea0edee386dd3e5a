#!/bin/bash
# Keeps only totals for each long job of an array:  sbatch array.sbatch ./app
#SBATCH --array=1-8
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=8
#SBATCH --time=1-0

srun rocprof-dist -o "run-${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID" --totals-only -- "$@"
