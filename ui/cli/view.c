#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "sim/loop/script.h"
#include "sim/scenario/run.h"
#include "tracer/format/destination.h"
#include "ui/cli/progress.h"
#include "ui/cli/viewer.h"

static tms_status simulate_into(const char *scenario_path, const char *trace_path, struct tms_error *error)
{
    struct tms_scenario *scenario = tms_scenario_load(scenario_path, NULL, error);
    struct tms_writer *writer = scenario ? tms_writer_new(trace_path, error) : NULL;
    tms_status status = writer ? TMS_OK : error->status;
    if (writer) {
        struct tms_progress progress;
        tms_progress_init(&progress, scenario->run.for_ns);
        status = tms_scenario_run(
            scenario, writer,
            &(struct tms_run_options){false, TMS_DEFAULT_STEPS, tms_progress_update, &progress}, error);
        tms_progress_fini(&progress);
    }
    tms_writer_free(writer);
    tms_scenario_free(scenario);
    return status;
}

static tms_status copy_into(const char *path, const char *copy_path, struct tms_error *error)
{
    FILE *in = strcmp(path, "-") == 0 ? stdin : fopen(path, "rbe");
    if (!in)
        return tms_fail_file(error, path, errno);
    FILE *out = fopen(copy_path, "wbe");
    char bytes[65536];
    for (size_t size;
         out && (size = fread(bytes, 1, sizeof bytes, in)) > 0 && fwrite(bytes, 1, size, out) == size;) {
    }
    tms_status status = ferror(in) ? tms_fail_file(error, path, errno) : TMS_OK;
    if (!out || ferror(out) | fclose(out))
        status = tms_fail_file(error, copy_path, errno);
    if (in != stdin)
        fclose(in);
    return status;
}

static bool is_scenario(const char *path)
{
    g_autofree char *lower = g_ascii_strdown(path, -1);
    return g_str_has_suffix(lower, ".ini") && !tms_is_trace(path);
}

/* Returns a path from which the trace can be read in any order. That of a scenario or a pipe is of a file
 * without a name, which lasts as long as this process, through an exec too. */
static char *seekable_trace(const char *path, struct tms_error *error)
{
    if (!is_scenario(path) && strcmp(path, "-") != 0 &&
        (g_file_test(path, G_FILE_TEST_IS_REGULAR) || !g_file_test(path, G_FILE_TEST_EXISTS)))
        return g_strdup(path);
    g_autofree char *temporary = g_build_filename(g_get_tmp_dir(), "timerscope-XXXXXX", NULL);
    int fd = g_mkstemp(temporary);
    if (fd < 0) {
        tms_fail_file(error, temporary, errno);
        return NULL;
    }
    close(fd);
    tms_status status = (is_scenario(path) ? simulate_into : copy_into)(path, temporary, error);
    if (!status && !tms_is_trace(temporary))
        status =
            tms_fail(error, TMS_INVALID,
                     "%s: not a timerscope trace; give a trace, or a scenario whose name ends in .ini", path);
    fd = status ? -1 : open(temporary, O_RDONLY);
    unlink(temporary);
    return status ? NULL : g_strdup_printf("/proc/self/fd/%d", fd);
}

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
                                : seekable_trace(arguments.operands[0], &error);
    int status = path ? tms_viewer_show(&viewer, path) : tms_error_print(&error);
    tms_viewer_options_fini(&viewer);
    return status;
}
