/* The viewer without a screen: neutral input goes in, and a scene comes out. */
#ifndef TMS_VIEW_VIEW_H
#define TMS_VIEW_VIEW_H

#include "tracer/analysis/store.h"
#include "tracer/format/excerpt.h"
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

/* What is shown: a trace in a file that can seek, perhaps over an older one; or else a live trace. */
struct tms_view_source {
    const char *path, *old_path;
    int feed; /* a socket */
    tms_span keep_ns;
    const char *copy; /* a path for all of the live trace, or NULL */
    int grouping;
    bool quits; /* when the live trace ends */
};

/* As tms_feed_new, it may return NULL with a status of TMS_OK. */
struct tms_view *tms_view_open(const struct tms_view_source *source, struct tms_error *error);

/* Takes the store over. */
struct tms_view *tms_view_new(struct tms_store *store);

/* Ends a live trace, and returns any failure to show or copy that. `error` may be NULL. */
tms_status tms_view_free(struct tms_view *view, struct tms_error *error);

const char *tms_view_title(const struct tms_view *view);

/* Asks a live trace to end, unless it has. Another frame then shows all of it. */
void tms_view_finish(struct tms_view *view);

/* Whether more of a live trace may come. */
bool tms_view_is_live(const struct tms_view *view);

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
