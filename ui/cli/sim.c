#include <string.h>

#include "sim/loop/script.h"
#include "sim/scenario/run.h"
#include "tracer/base/duration.h"
#include "ui/cli/cli.h"
#include "ui/cli/progress.h"

static int simulate(const struct tms_scenario *scenario, const char *output, bool real, int64_t steps)
{
    struct tms_error error;
    struct tms_writer *writer = tms_writer_new(output, &error);
    if (!writer)
        return tms_error_print(&error);
    struct tms_progress progress;
    tms_progress_init(&progress, scenario->run.for_ns);
    tms_status status = tms_scenario_run(
        scenario, writer, &(struct tms_run_options){real, output ? steps : 0, tms_progress_update, &progress},
        &error);
    int interrupted = tms_progress_fini(&progress);
    FILE *out = g_strcmp0(output, "-") == 0 || g_strcmp0(output, "/dev/stdout") == 0 ? stderr : stdout;
    if (!status)
        tms_cli_report(tms_writer_trace(writer), output, false, out);
    if (!status && interrupted)
        fprintf(stderr, "timerscope: interrupted after %s\n",
                tms_duration_text(tms_writer_trace(writer)->duration_ns).text);
    tms_writer_free(writer);
    return status        ? tms_error_print(&error)
           : interrupted ? interrupted
                         : tms_cli_flush(out, "standard output");
}

int tms_sim_main(const struct tms_command_info *command, int argc, char **argv)
{
    g_autofree char *output = NULL;
    g_autofree char *for_text = NULL;
    g_autofree char *start = NULL;
    g_autofree char *zone = NULL;
    g_autofree char *seed = NULL;
    g_autofree char *steps_text = NULL;
    int64_t steps = TMS_DEFAULT_STEPS;
    gboolean real = FALSE;
    const GOptionEntry options[] = {
        TMS_OPTION_TEXT("output", 'o', &output, "TRACE", "Write the trace here; - is standard output"),
        TMS_OPTION_TEXT("for", 0, &for_text, "DURATION", "Run for this long, such as 10s or 365d"),
        TMS_OPTION_TEXT("start", 0, &start, "TIME", "Start at this wall time"),
        TMS_OPTION_TEXT("zone", 0, &zone, "ZONE", "Use this time zone, such as Europe/Berlin"),
        TMS_OPTION_TEXT("seed", 0, &seed, "N", "Seed the random draws with this"),
        TMS_OPTION_TEXT("steps", 0, &steps_text, "N",
                        "Keep this many steps for the Engine view (default 2000)"),
        TMS_OPTION_FLAG("real", &real, "Run in real time, to compare the model with this machine"),
        {0},
    };
    struct tms_error error;
    struct tms_arguments arguments;
    if (tms_cli_parse(command, options, argc, argv, 1, &arguments, &error) ||
        tms_cli_number("--steps", steps_text, 0, TMS_STEPS_MAX, &steps, &error))
        return tms_error_print(&error);
    struct tms_scenario *scenario = tms_scenario_load(
        arguments.operands[0], &(struct tms_overrides){for_text, start, zone, seed}, &error);
    if (!scenario)
        return tms_error_print(&error);
    int status = simulate(scenario, output, real, steps);
    tms_scenario_free(scenario);
    return status;
}
