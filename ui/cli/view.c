#include "ui/cli/input.h"
#include "ui/cli/viewer.h"

int tms_view_main(const struct tms_command_info *command, int argc, char **argv)
{
    struct tms_viewer_options viewer = {0};
    const GOptionEntry options[] = {
        TMS_VIEWER_OPTIONS(viewer),
        TMS_OPTION_TEXT("png", 0, &viewer.png, "FILE",
                        "Draw the window's picture into a file; needs no display"),
        {0},
    };
    struct tms_error error;
    struct tms_arguments arguments;
    g_autofree char *path = tms_cli_parse(command, options, argc, argv, 1, &arguments, &error)
                                ? NULL
                                : tms_input_trace(arguments.operands[0], &error);
    int status = path ? tms_viewer_show(&viewer, path) : tms_error_print(&error);
    tms_viewer_options_fini(&viewer);
    return status;
}
