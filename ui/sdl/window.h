/* The viewer in a window, and as a picture. */
#ifndef TMS_SDL_WINDOW_H
#define TMS_SDL_WINDOW_H

#include "ui/view/view.h"

struct tms_window_options {
    int width, height; /* before scaling */
    double scale;      /* 0 to follow the display */
    const char *title;
    const char *keys; /* typed before anything is shown */
};

/* Shows the view until the user quits. */
tms_status tms_window_run(struct tms_view *view, const struct tms_window_options *options,
                          struct tms_error *error);

/* Needs no display. */
tms_status tms_window_save_png(struct tms_view *view, const struct tms_window_options *options,
                               const char *path, struct tms_error *error);

#endif
