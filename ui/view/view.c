/* The life of a view, and putting a frame together. */
#include <string.h>

#include "ui/view/state.h"

/* What a frame may spend on reading the trace, leaving time to draw within a sixtieth of a second. */
#define WORK_NS (6 * TMS_MS)

enum { FEWEST_COLUMNS = 40, FEWEST_ROWS = 10, PLAY_FRAME_MS = 16 };

struct tms_view *tms_view_new(struct tms_store *store)
{
    struct tms_view *view = g_new0(struct tms_view, 1);
    view->store = store;
    view->trace = tms_store_trace(store);
    view->figures = tms_figures_list(view->trace);
    view->rows = g_ptr_array_new();
    view->filter = g_string_new(NULL);
    view->speed = 1;
    tms_scene_init(&view->scene);
    tms_rows_arrange(view);
    tms_window_set(view, 0, TMS_NEVER);
    return view;
}

void tms_view_free(struct tms_view *view)
{
    if (!view)
        return;
    tms_scene_fini(&view->scene);
    g_string_free(view->filter, TRUE);
    g_ptr_array_unref(view->rows);
    g_array_unref(view->figures);
    tms_store_free(view->store);
    g_free(view->columns);
    g_free(view);
}

static void draw(struct tms_view *view, struct tms_surface surface)
{
    static tms_page_drawer *const drawers[TMS_PAGES] = {tms_draw_overview, tms_draw_timeline, tms_draw_charts,
                                                        tms_draw_distribution, tms_draw_engine};
    tms_scene_clear(&view->scene, surface);
    view->plot = view->list = view->strip = (struct tms_rect){0};
    if (surface.columns < FEWEST_COLUMNS || surface.rows < FEWEST_ROWS) {
        tms_draw_wrapped(view, (struct tms_rect){0, 0, surface.columns, surface.rows},
                         TMS_STYLE(TMS_INK_TEXT), "Too small: it needs 40 by 10.");
        return;
    }
    view->columns = g_renew(struct tms_bin, view->columns, (size_t)(surface.columns * surface.dots_x) + 1);
    struct tms_rect body = {1, 1 + surface.has_pixels, surface.columns - 2,
                            surface.rows - 3 - surface.has_pixels};
    if (view->explaining && view->page != TMS_PAGE_ENGINE)
        body.height -= tms_draw_explanation(view, body);
    if (view->rows->len || view->page == TMS_PAGE_ENGINE)
        drawers[view->page](view, body);
    else
        tms_draw_wrapped(view, (struct tms_rect){body.x + 1, body.y + 1, body.width - 2, body.height - 1},
                         TMS_STYLE(TMS_INK_TEXT),
                         view->figures->len ? "No series matches the filter. Press Esc to clear it."
                                            : "No timer fired in this trace.");
    tms_draw_title(view);
    tms_draw_foot(view);
    if (view->helping)
        tms_draw_help(view);
    else
        tms_draw_hover(view);
}

const struct tms_scene *tms_view_frame(struct tms_view *view, struct tms_surface surface, tms_mono now)
{
    tms_window_play(view, now);
    /* Drawing is what asks for work, so a frame that finds none waiting is drawn before and after. */
    if (tms_store_progress(view->store) < 0)
        draw(view, surface);
    if (tms_store_progress(view->store) >= 0) {
        tms_store_work(view->store, WORK_NS);
        draw(view, surface);
    }
    return &view->scene;
}

int tms_view_timeout_ms(const struct tms_view *view)
{
    return tms_store_progress(view->store) >= 0 ? 0 : view->playing ? PLAY_FRAME_MS : -1;
}

bool tms_view_has_quit(const struct tms_view *view)
{
    return view->quit;
}

static gunichar take_key(const char **keys)
{
    static const struct {
        const char *name;
        gunichar key;
    } names[] = {{"<Enter>", TMS_KEY_ENTER},  {"<Tab>", TMS_KEY_TAB},
                 {"<Esc>", TMS_KEY_ESCAPE},   {"<Backspace>", TMS_KEY_BACKSPACE},
                 {"<Up>", TMS_KEY_UP},        {"<Down>", TMS_KEY_DOWN},
                 {"<Left>", TMS_KEY_LEFT},    {"<Right>", TMS_KEY_RIGHT},
                 {"<Home>", TMS_KEY_HOME},    {"<End>", TMS_KEY_END},
                 {"<PgUp>", TMS_KEY_PAGE_UP}, {"<PgDn>", TMS_KEY_PAGE_DOWN}};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        if (g_ascii_strncasecmp(*keys, names[i].name, strlen(names[i].name)) == 0) {
            *keys += strlen(names[i].name);
            return names[i].key;
        }
    }
    gunichar key = g_utf8_get_char(*keys);
    *keys = g_utf8_next_char(*keys);
    return key;
}

void tms_view_type(struct tms_view *view, struct tms_surface surface, const char *keys)
{
    g_autofree char *valid = g_utf8_make_valid(keys, -1);
    for (const char *rest = valid;; tms_view_key(view, take_key(&rest))) {
        draw(view, surface);
        tms_store_work(view->store, TMS_NEVER);
        draw(view, surface);
        if (!*rest)
            return;
    }
}
