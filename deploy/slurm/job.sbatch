#!/usr/bin/env bash
# Runs fits2zarr, from the PATH, with this script's arguments.
#SBATCH --cpus-per-task=2
#SBATCH --mem=1G
#SBATCH --time=2:00:00
#SBATCH --requeue
#SBATCH --open-mode=append

# Not every site confines a job to its cores.
FITS2ZARR_THREADS=${FITS2ZARR_THREADS:-$SLURM_CPUS_PER_TASK} fits2zarr "$@"
status=$?

# Slurm itself requeues after a lost node or a preemption, but not for an exit status.
if ((status == 75 && ${SLURM_RESTART_COUNT:-0} < 5)); then
  # For the last task of an array, SLURM_JOB_ID would name the whole array.
  scontrol requeue "${SLURM_ARRAY_JOB_ID:-$SLURM_JOB_ID}${SLURM_ARRAY_TASK_ID:+_$SLURM_ARRAY_TASK_ID}"
fi
exit "$status"
