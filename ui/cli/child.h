/* The processes that a command starts and waits for. */
#ifndef TMS_CLI_CHILD_H
#define TMS_CLI_CHILD_H

#include "tracer/base/error.h"

#include <signal.h>
#include <sys/types.h>

/* Returns the signals that ask a process to end. */
sigset_t tms_stopping_signals(void);

/* Holds back the signals that tms_child_wait passes on, and returns the mask from before. */
sigset_t tms_children_begin(void);

/* Runs `work` in a new process with that mask, unless it is NULL. What it returns is the exit status. */
pid_t tms_child_start(int (*work)(void *data), void *data, const sigset_t *mask, struct tms_error *error);

/* For a `work` that becomes another program. It takes a GPtrArray of words that ends in NULL. */
int tms_child_exec(void *words);

/* Returns the status from waitpid. Meanwhile signals go to `listener`, unless the terminal sent them to both.
 */
int tms_child_wait(pid_t child, pid_t listener);

/* Returns that as a shell does. */
int tms_child_status(int ended);

#endif
