/* timerscope-window: the one program that needs graphics libraries. `timerscope` starts it; its arguments are
 * not an interface for users. */
#include <stdio.h>

#include "tracer/base/error.h"
#include "tracer/base/text.h"
#include "ui/sdl/window.h"

int main(int argc, char **argv)
{
    g_autofree char *png = NULL;
    g_autofree char *keys = NULL;
    struct tms_window_options options = {.width = 1280, .height = 720};
    const GOptionEntry entries[] = {
        {"png", 0, 0, G_OPTION_ARG_FILENAME, &png},
        {"keys", 0, 0, G_OPTION_ARG_FILENAME, &keys},
        {"width", 0, 0, G_OPTION_ARG_INT, &options.width},
        {"height", 0, 0, G_OPTION_ARG_INT, &options.height},
        {"scale", 0, 0, G_OPTION_ARG_DOUBLE, &options.scale},
        {0},
    };
    g_autoptr(GOptionContext) context = g_option_context_new(NULL);
    g_option_context_add_main_entries(context, entries, NULL);
    if (!g_option_context_parse(context, &argc, &argv, NULL) || argc != 2)
        return tms_error_print(
            &(struct tms_error){TMS_INVALID, "this is a helper program; run `timerscope view --gui`"});
    struct tms_error error;
    struct tms_store *store = tms_store_open(argv[1], TMS_STORE_BINS, &error);
    if (!store)
        return tms_error_print(&error);
    const char *name = tms_store_trace(store)->info.title;
    g_autofree char *printable = tms_text_printable(name ? name : "trace");
    g_autofree char *title = g_strconcat(printable, " - timerscope", NULL);
    options.title = title;
    options.keys = keys ? keys : "";
    struct tms_view *view = tms_view_new(store);
    tms_status status =
        png ? tms_window_save_png(view, &options, png, &error) : tms_window_run(view, &options, &error);
    tms_view_free(view);
    return status ? tms_error_print(&error) : 0;
}
