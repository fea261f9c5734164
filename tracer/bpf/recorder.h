/* One recording, from loading the probes to the end of the trace. */
#ifndef TMS_BPF_RECORDER_H
#define TMS_BPF_RECORDER_H

#include <timerscope/types.h>

struct tms_recording {
    /* One target. */
    char *const *command;
    uint32_t pid;
    const char *cgroup;
    bool all;

    const char *output;
    const char *preload;
    tms_span for_ns; /* TMS_NEVER for no limit */

    tms_span stall_ns;
    size_t ring_bytes;
    bool no_probes;
    bool live; /* the output is the descriptor of a socket, whose reader ends the recording by hanging up */
};

/* Records until the target ends, the time is up or a signal asks it to. `started` tells whether there is a
 * trace, and `command_status` is the command's exit status, or 0 if the time ran out first. */
tms_status tms_record(const struct tms_recording *recording, bool *started, int *command_status,
                      struct tms_error *error);

#endif
