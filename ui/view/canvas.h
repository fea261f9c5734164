/* A scene as a grid of characters: for the terminal, and as plain text. */
#ifndef TMS_VIEW_CANVAS_H
#define TMS_VIEW_CANVAS_H

#include "ui/view/scene.h"

struct tms_cell {
    gunichar character; /* 0 in the second half of a wide one */
    gunichar accent;    /* a combining character, or 0 */
    uint8_t ink, paper;
    bool bold;
};

/* Returns the cells row by row, for g_free. With one dot to a cell, every character is ASCII. */
struct tms_cell *tms_canvas_paint(const struct tms_scene *scene);

/* Returns the characters alone, a line for each row, for g_free. */
char *tms_canvas_text(const struct tms_scene *scene);

#endif
