#include "tracer/export/verdicts.h"
#include "ui/cli/input.h"

static int simulate(const struct tms_scenario *scenario, const char *output, struct tms_run_options options)
{
    struct tms_error error;
    int interrupted;
    g_autoptr(GArray) budgets = tms_budgets_new();
    g_autoptr(tms_writer) writer = tms_input_budgets(&scenario->document, budgets, &error)
                                       ? NULL
                                       : tms_input_simulate(scenario, output, options, &interrupted, &error);
    if (!writer)
        return tms_error_print(&error);

    FILE *out = tms_cli_summary_stream(output);
    tms_cli_report(tms_writer_trace(writer), output, false, out);
    if (interrupted) {
        fprintf(stderr, "timerscope: interrupted after %s\n",
                tms_duration_text(tms_writer_trace(writer)->duration_ns).text);
        return interrupted;
    }
    g_autoptr(GArray) verdicts = tms_verdicts_of(tms_writer_trace(writer), budgets);
    if (budgets->len) {
        fputc('\n', out);
        tms_verdicts_write(verdicts, out);
    }
    return tms_cli_flush(out, "standard output") ? TMS_REFUSED
           : tms_verdicts_failed(verdicts)       ? TMS_FAILED
                                                 : 0;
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
    g_autoptr(tms_scenario) scenario = tms_scenario_load(
        arguments.operands[0], &(struct tms_overrides){for_text, start, zone, seed}, &error);
    return scenario ? simulate(scenario, output, (struct tms_run_options){real, steps})
                    : tms_error_print(&error);
}
