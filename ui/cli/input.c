#include "ui/cli/input.h"

#include "tracer/analysis/budget.h"
#include "tracer/base/descriptor.h"
#include "tracer/base/text.h"
#include "tracer/format/destination.h"
#include "ui/cli/progress.h"
#include "ui/cli/script.h"

#include <string.h>

bool tms_input_is_scenario(const char *path)
{
    g_autofree char *lower = g_ascii_strdown(path, -1);
    return g_str_has_suffix(lower, ".ini") && !tms_is_trace(path);
}

struct tms_writer *tms_input_simulate(const struct tms_scenario *scenario, const char *output,
                                      struct tms_run_options options, int *interrupted,
                                      struct tms_error *error)
{
    struct tms_writer *writer = tms_writer_new(output, error);
    if (!writer)
        return NULL;
    struct tms_progress progress;
    tms_progress_init(&progress, scenario->run.for_ns);
    options.steps = output ? options.steps : 0;
    options.progress = tms_progress_update;
    options.data = &progress;
    tms_status status = tms_scenario_run(scenario, writer, &options, error);
    int caught = tms_progress_fini(&progress);
    if (interrupted)
        *interrupted = caught;
    else if (caught && !status)
        status = tms_fail(error, TMS_FAILED, "interrupted after %s",
                          tms_duration_text(tms_writer_trace(writer)->duration_ns).text);
    if (status)
        g_clear_pointer(&writer, tms_writer_free);
    return writer;
}

static tms_status simulate_into(const char *path, int fd, struct tms_error *error)
{
    g_autoptr(tms_scenario) scenario = tms_scenario_load(path, NULL, error);
    g_autoptr(tms_writer) writer =
        scenario ? tms_input_simulate(scenario, tms_descriptor_path(fd).text,
                                      (struct tms_run_options){.steps = TMS_DEFAULT_STEPS}, NULL, error)
                 : NULL;
    return writer ? TMS_OK : error->status;
}

static tms_status run_script_into(const char *path, int fd, struct tms_error *error)
{
    int status;
    g_autoptr(tms_scenario) scenario = tms_script_scenario(NULL, NULL, error);
    if (!scenario || tms_script_run(&(struct tms_script){path, NULL, scenario, tms_descriptor_path(fd).text,
                                                         TMS_DEFAULT_STEPS, true},
                                    &status, error))
        return error->status;
    return tms_is_trace(tms_descriptor_path(fd).text)
               ? TMS_OK
               : tms_fail(error, TMS_INVALID, "%s failed before it started a timer", path);
}

static tms_status copy_into(const char *path, int fd, struct tms_error *error)
{
    return tms_descriptor_copy(path, fd, g_get_tmp_dir(), error);
}

char *tms_input_trace(const char *path, struct tms_error *error)
{
    const bool is_scenario = tms_input_is_scenario(path);
    const bool is_script = tms_script_is_one(path);
    if (!is_scenario && !is_script && strcmp(path, "-") != 0 &&
        (g_file_test(path, G_FILE_TEST_IS_REGULAR) || !g_file_test(path, G_FILE_TEST_EXISTS)))
        return g_strdup(path);
    int fd = tms_descriptor_scratch(error);
    if (fd < 0 || (is_scenario ? simulate_into : is_script ? run_script_into : copy_into)(path, fd, error))
        return NULL;
    if (tms_is_trace(tms_descriptor_path(fd).text))
        return g_strdup(tms_descriptor_path(fd).text);
    tms_error_set(error, TMS_INVALID,
                  "%s: not a timerscope trace; give a trace, or a scenario whose name ends in .ini", path);
    return NULL;
}

struct tms_reader *tms_input_open(const char *path, struct tms_error *error)
{
    g_autofree char *trace = tms_input_is_scenario(path) || tms_script_is_one(path)
                                 ? tms_input_trace(path, error)
                                 : g_strdup(path);
    return trace ? tms_reader_open(trace, error) : NULL;
}

struct tms_reader *tms_input_totals(const char *path, struct tms_error *error)
{
    struct tms_reader *reader = tms_input_open(path, error);
    if (reader)
        tms_reader_tally(reader, NULL);
    return reader;
}

tms_status tms_input_budgets(const struct tms_document *document, GArray *budgets, struct tms_error *error)
{
    for (guint i = 0; i < document->sections->len; i++) {
        const struct tms_section *section = &g_array_index(document->sections, struct tms_section, i);
        for (guint each = 0; each < section->count && tms_text_same_word(section->kind, "expect"); each++) {
            const struct tms_setting *setting = tms_section_setting(document, section, each);
            if (tms_budgets_add(budgets, setting->value, *section->name ? section->name : NULL, error))
                return tms_error_prefix(error, "%s:%d: ", document->path, setting->line);
        }
    }
    return TMS_OK;
}
