/* The command that is recorded. It waits between fork and exec, so the probes see its first instruction. */
#ifndef TMS_BPF_COMMAND_H
#define TMS_BPF_COMMAND_H

#include <signal.h>
#include <timerscope/types.h>

#include "tracer/base/user.h"

struct tms_command {
    pid_t pid; /* 0 once it has been waited for */
    int gate;  /* closing it makes the child give up; a byte lets it go on */
    const char *name;
    int status; /* as a shell gives it, once it has ended */
};

struct tms_command_options {
    char *const *argv;
    const struct tms_user *user;
    const char *channel; /* where it can announce its timers */
    const char *preload; /* for Node */
    const sigset_t *signal_mask;
};

/* Whether the command is Node, or a script for it. */
bool tms_command_is_node(const char *name);

/* Fails, before anything else is done, if there is no such command. */
tms_status tms_command_check(const char *name, struct tms_error *error);

tms_status tms_command_fork(struct tms_command *command, const struct tms_command_options *options,
                            struct tms_error *error);

/* Lets it go on, and returns once it has really started. */
tms_status tms_command_release(struct tms_command *command, struct tms_error *error);

/* Returns whether it has ended. */
bool tms_command_reap(struct tms_command *command, bool wait);

/* Ends one that was never released. */
void tms_command_fini(struct tms_command *command);

#endif
