/* The FIFO through which the recorded programs announce their timers. */
#ifndef TMS_BPF_CHANNEL_H
#define TMS_BPF_CHANNEL_H

#include "tracer/capture/capture.h"

struct tms_channel {
    char *folder, *path; /* NULL if there is no channel */
    int fd;
};

/* Makes it in a new folder that only its owner can enter. */
tms_status tms_channel_open(struct tms_channel *channel, struct tms_error *error);
void tms_channel_close(struct tms_channel *channel);

/* Gives the capture what has come. Returns how many bytes that was. */
size_t tms_channel_read(struct tms_channel *channel, struct tms_capture *capture);

#endif
