/* The SPANK plugin behind `srun --rocprof-dist[=OPTIONS]`.
 *
 * It only puts `rocprof-dist slurm-task --` before a task, once that task is the user's own process.
 * It opens no file and starts no process, and every callback succeeds: whatever goes wrong, the
 * task runs unrecorded.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <limits.h>
#include <slurm/spank.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "task.h"

SPANK_PLUGIN(rocprof-dist, 1)

/* The batch script, the extern step and salloc's shell have ids from here up. */
#define FIRST_SPECIAL_STEP 0xfffffff0u
#define TEXT_BYTES 8192

static bool is_wanted;
static char user_options[TEXT_BYTES];
static char site_options[TEXT_BYTES];
static char executable[PATH_MAX] = PREFIX "/bin/rocprof-dist";

static int on_option(int value, const char *options, int remote) {
    (void)value;
    /* sbatch hands a missing value on to srun as printf spells it. */
    if (!options || !strcmp(options, "(null)")) options = "";
    is_wanted = strcmp(options, "off") != 0;
    if (snprintf(user_options, TEXT_BYTES, "%s", options) >= TEXT_BYTES) {
        if (!remote) slurm_error("rocprof-dist: running without recording: the options are too long");
        is_wanted = false;
    }
    return 0;
}

static struct spank_option option = {
    .name = "rocprof-dist",
    .arginfo = "options",
    .usage = "Record each step with rocprof-dist. Options are those of `rocprof-dist record`, or `off`.",
    .has_arg = 2,
    .cb = on_option,
};

static void set(spank_t spank, const char *name, const char *value, bool overwrite) {
    if (spank_remote(spank)) spank_setenv(spank, name, value, overwrite);
    else setenv(name, value, overwrite);
}

static bool share_options(spank_t spank) {
    if (executable[0] != '/' || access(executable, X_OK) != 0) {
        slurm_error("rocprof-dist: running without recording: cannot run %s; "
                    "ask an administrator to check path= in plugstack.conf", executable);
        return false;
    }
    set(spank, SITE_VARIABLE, site_options, true);
    set(spank, USER_VARIABLE, user_options, true);
    return true;
}

/* Open MPI starts its ranks through this agent, on the script's own host too. */
static void prepare_script(spank_t spank) {
    char agent[PATH_MAX + 32];
    snprintf(agent, sizeof agent, "%s " TASK_COMMAND " --", executable);
    set(spank, "OMPI_MCA_orte_fork_agent", agent, false);
    set(spank, "PRTE_MCA_prte_fork_agent", agent, false);
}

/* Hydra has no such setting, so its proxy is given the library that lies beside this one. */
static void prepare_hydra(spank_t spank) {
    char preload[2 * TEXT_BYTES], others[TEXT_BYTES] = "";
    Dl_info self;
    const char *slash = dladdr(&option, &self) ? strrchr(self.dli_fname, '/') : NULL;
    if (!slash || spank_getenv(spank, "LD_PRELOAD", others, sizeof others) == ESPANK_NOSPACE) return;
    snprintf(preload, TEXT_BYTES, "%.*s/rocprof-dist-hydra.so", (int)(slash - self.dli_fname), self.dli_fname);
    if (access(preload, R_OK) != 0) {
        slurm_error("rocprof-dist: running without recording: %s is missing", preload);
        return;
    }
    strcat(strcat(preload, ":"), others);
    set(spank, PATH_VARIABLE, executable, true);
    set(spank, "LD_PRELOAD", preload, true);
}

static void wrap_task(spank_t spank, char **argv) {
    spank_err_t (*prepend)(spank_t, int, const char *[]) = dlsym(RTLD_DEFAULT, "spank_prepend_task_argv");
    if (prepend) {
        prepend(spank, 3, (const char *[]){executable, TASK_COMMAND, "--"});
        return;
    }
    /* With --multi-prog these are a file's name and its text, and each task's own words are out of reach. */
    if (argv[1] && strchr(argv[1], '\n') && access(argv[0], F_OK) == 0 && access(argv[0], X_OK) != 0) {
        slurm_error("rocprof-dist: running without recording: with --multi-prog, "
                    "put `rocprof-dist --` before each program in the file");
        return;
    }
    /* Before Slurm 23.11 the arguments cannot grow. An exec from here would skip the user's limits,
     * the task prologs and later plugins, so the first word is swapped and Slurm carries on. */
    char program[PATH_MAX + 32];
    if (snprintf(program, sizeof program, "%d:%s", (int)getpid(), argv[0]) < (int)sizeof program &&
        spank_setenv(spank, PROGRAM_VARIABLE, program, 1) == ESPANK_SUCCESS)
        argv[0] = executable;
}

int slurm_spank_init(spank_t spank, int count, char **arguments) {
    site_options[0] = '\0';
    for (int at = 0; at < count; at++) {
        size_t used = strlen(site_options);
        if (strncmp(arguments[at], "path=", 5) == 0) snprintf(executable, PATH_MAX, "%s", arguments[at] + 5);
        else snprintf(site_options + used, TEXT_BYTES - used, "%s ", arguments[at]);
    }
    spank_option_register(spank, &option);
    return 0;
}

int slurm_spank_init_post_opt(spank_t spank, int count, char **arguments) {
    (void)count, (void)arguments;
    if (is_wanted && spank_context() == S_CTX_ALLOCATOR && share_options(spank)) prepare_script(spank);
    return 0;
}

int slurm_spank_task_init(spank_t spank, int count, char **arguments) {
    (void)count, (void)arguments;
    uid_t user;
    uint32_t step;
    int argc;
    char **argv;
    if (!is_wanted || spank_get_item(spank, S_JOB_UID, &user) || getuid() != user || geteuid() != user ||
        spank_get_item(spank, S_JOB_STEPID, &step) || spank_get_item(spank, S_JOB_ARGV, &argc, &argv) ||
        argc < 1 || !argv[0] || !share_options(spank))
        return 0;

    const char *name = basename(argv[0]);
    if (step >= FIRST_SPECIAL_STEP || !strcmp(name, "orted") || !strcmp(name, "prted")) prepare_script(spank);
    else if (!strcmp(name, "hydra_pmi_proxy")) prepare_hydra(spank);
    else wrap_task(spank, argv);
    return 0;
}
