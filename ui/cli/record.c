#include <string.h>

#include "tracer/base/text.h"
#include "ui/cli/recorder.h"

static char *unused_name(void)
{
    char *name = g_strdup("timerscope.tms");
    for (unsigned number = 2; g_file_test(name, G_FILE_TEST_EXISTS | G_FILE_TEST_IS_SYMLINK); number++) {
        g_free(name);
        name = g_strdup_printf("timerscope-%u.tms", number);
    }
    return name;
}

static void summarise(const char *path)
{
    g_autoptr(tms_reader) reader =
        g_file_test(path, G_FILE_TEST_IS_REGULAR) ? tms_reader_open(path, NULL) : NULL;
    if (!reader)
        return;
    tms_reader_tally(reader, NULL);
    fputc('\n', stderr);
    tms_cli_report(tms_reader_trace(reader), path, false, stderr);
    g_autofree char *printable = tms_text_printable(path);
    fprintf(stderr, "The trace is in %s.\n", printable);
}

static int record(const struct tms_target_options *target, const struct tms_arguments *arguments,
                  const char *output)
{
    struct tms_error error;
    if (strcmp(output, "-") == 0 && arguments->after_dashes)
        return tms_error_print(&(struct tms_error){
            TMS_INVALID, "standard output is the command's; give -o a file, or a pipe such as >(gzip)"});
    g_autoptr(GPtrArray) command_line = tms_recorder_arguments(target, arguments, output, &error);
    int status;
    bool started;
    if (!command_line || tms_recorder_run(command_line, &status, &started, &error))
        return tms_error_print(&error);
    if (started)
        summarise(output);
    return status;
}

int tms_record_main(const struct tms_command_info *command, int argc, char **argv)
{
    g_autofree char *output = NULL;
    struct tms_target_options target = {0};
    const GOptionEntry options[] = {
        TMS_OPTION_TEXT("output", 'o', &output, "TRACE", "Write the trace here, not to an unused name"),
        TMS_TARGET_OPTIONS(target),
        {0},
    };
    struct tms_error error;
    struct tms_arguments arguments;
    tms_status parsed = tms_cli_parse(command, options, argc, argv, -1, &arguments, &error);
    if (!output)
        output = unused_name();
    int status = parsed ? tms_error_print(&error) : record(&target, &arguments, output);
    tms_target_options_fini(&target);
    return status;
}
