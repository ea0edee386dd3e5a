/* What the plugin and launcher/src/bin/rocprof-dist/slurm_task.rs agree on. */
#define TASK_COMMAND "slurm-task"
#define SITE_VARIABLE "SLURM_ROCPROF_DIST_SITE"
#define USER_VARIABLE "SLURM_ROCPROF_DIST_USER"
/* "PID:PROGRAM": the process with this pid was started in place of that program. */
#define PROGRAM_VARIABLE "SLURM_ROCPROF_DIST_PROGRAM"
#define PATH_VARIABLE "SLURM_ROCPROF_DIST_PATH"
