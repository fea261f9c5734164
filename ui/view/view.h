/* The viewer without a screen: neutral input goes in, and a scene comes out. */
#ifndef TMS_VIEW_VIEW_H
#define TMS_VIEW_VIEW_H

#include "tracer/analysis/store.h"
#include "ui/view/scene.h"

/* Other keys are their characters. */
enum tms_key_code {
    TMS_KEY_ENTER = '\n',
    TMS_KEY_TAB = '\t',
    TMS_KEY_ESCAPE = 27,
    TMS_KEY_BACKSPACE = 127,
    TMS_KEY_UP = 0x110000,
    TMS_KEY_DOWN,
    TMS_KEY_LEFT,
    TMS_KEY_RIGHT,
    TMS_KEY_PAGE_UP,
    TMS_KEY_PAGE_DOWN,
    TMS_KEY_HOME,
    TMS_KEY_END,
};

enum tms_pointer {
    TMS_POINTER_MOVE,
    TMS_POINTER_PRESS,
    TMS_POINTER_RELEASE,
    TMS_WHEEL_IN,
    TMS_WHEEL_OUT,
    TMS_POINTER_LEAVE
};

struct tms_view;

/* Takes the store over. */
struct tms_view *tms_view_new(struct tms_store *store);
void tms_view_free(struct tms_view *view);

void tms_view_key(struct tms_view *view, gunichar key);

/* `x` and `y` are in the dots of the last scene. */
void tms_view_pointer(struct tms_view *view, enum tms_pointer action, int x, int y);

/* Types keys, finishing all work after each. In `keys`, a name in angle brackets such as <Enter> is that key.
 */
void tms_view_type(struct tms_view *view, struct tms_surface surface, const char *keys);

/* Lets time pass up to `now`, does a few milliseconds of any work, and returns the scene, which is good until
 * the next call. */
const struct tms_scene *tms_view_frame(struct tms_view *view, struct tms_surface surface, tms_mono now);

/* Returns how soon another frame is wanted if there is no input, in milliseconds; -1 for never. */
int tms_view_timeout_ms(const struct tms_view *view);

bool tms_view_has_quit(const struct tms_view *view);

#endif
