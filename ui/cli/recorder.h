/* Running the recorder, which is a program of its own, for the commands that take a target. */
#ifndef TMS_CLI_RECORDER_H
#define TMS_CLI_RECORDER_H

#include "ui/cli/cli.h"

struct tms_target_options {
    char *pid, *cgroup, *for_text, *stall, *buffer;
    gboolean all, no_probes;
};

#define TMS_TARGET_OPTIONS(target) \
    TMS_OPTION_TEXT("pid", 'p', &(target).pid, "PID", \
                    "Attach to this process, with its threads and children"), \
        TMS_OPTION_TEXT("cgroup", 0, &(target).cgroup, "PATH", "Follow everything in this cgroup"), \
        TMS_OPTION_FLAG("all", &(target).all, "Follow every process"), \
        TMS_OPTION_TEXT("for", 0, &(target).for_text, "DURATION", \
                        "Stop after this long; a command is then ended"), \
        TMS_OPTION_TEXT("stall", 0, &(target).stall, "DURATION", "What counts as a stall (default 20ms)"), \
        TMS_OPTION_TEXT("buffer", 0, &(target).buffer, "KB", \
                        "The size of the kernel's buffer (default 8192)"), \
        TMS_OPTION_FLAG("no-probes", &(target).no_probes, \
                        "Record only the timers that the command names; needs no privilege")

void tms_target_options_fini(struct tms_target_options *target);

/* Checks the target, and returns the recorder's command line for writing to `output`, or NULL. */
GPtrArray *tms_recorder_arguments(const struct tms_target_options *target,
                                  const struct tms_arguments *arguments, const char *output,
                                  struct tms_error *error);

/* Adds a pipe to the command line, on which the recorder says whether it wrote a trace. Once it has ended,
 * tms_recorder_has_started reads and closes that. */
tms_status tms_recorder_ask_start(GPtrArray *command_line, int ends[2], struct tms_error *error);
bool tms_recorder_has_started(const int ends[2]);

/* Returns the exit status for the way in which it ended. It has printed its own errors. */
int tms_recorder_status(int ended);

/* Returns the recorder's path for g_free, or NULL if it was not built. */
char *tms_recorder_path(struct tms_error *error);

#endif
