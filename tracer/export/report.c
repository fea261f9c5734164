#include "tracer/export/report.h"

#include <string.h>

#include "tracer/analysis/story.h"
#include "tracer/analysis/words.h"
#include "tracer/base/text.h"
#include "tracer/export/advice.h"
#include "tracer/format/stack.h"

enum { STORIES = 3, ROWS = 20, STALLS = 3, FRAMES = 8, NAME_WIDTH = 48 };

struct report {
    const struct tms_trace *trace;
    const struct tms_report_options *options;
    FILE *out;
    const struct tms_figures *series; /* the worst first */
    size_t count;
};

/* Every line goes through here, so no name can reach the terminal as anything but text. */
G_GNUC_PRINTF(2, 3) static void say(const struct report *report, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *line = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *printable = tms_text_printable(line);
    fprintf(report->out, "%s\n", g_strchomp(printable));
}

static void skip_line(const struct report *report)
{
    fputc('\n', report->out);
}

static bool has_story(const struct tms_figures *figures)
{
    bool marked = false;
    for (int mark = 0; mark < TMS_MARK_COUNT; mark++)
        marked |= figures->trouble->marks[mark] != 0;
    return !figures->series->housekeeping &&
           (figures->harm_ns || marked || tms_span_size(figures->drift_ns) > TMS_LATE_NS);
}

static void tell_stories(const struct report *report)
{
    if (!report->count || (report->series[0].series->housekeeping)) {
        say(report, "%s", report->count ? "None of the program's own timers fired." : "No timer fired.");
        skip_line(report);
        return;
    }
    size_t told = 0;
    for (size_t i = 0; i < report->count && told < STORIES; i++) {
        const struct tms_figures *figures = &report->series[i];
        if (i && !has_story(figures))
            continue;
        g_autoptr(GPtrArray) lines = tms_series_story(report->trace, figures, report->options->zone_offset_s);
        for (guint line = 0; line < lines->len; line++)
            say(report, "%s", (char *)lines->pdata[line]);
        skip_line(report);
        told++;
    }
}

static void say_row(const struct report *report, const struct tms_figures *figures, const int widths[],
                    int name_width)
{
    g_autoptr(GString) row = g_string_new(NULL);
    tms_text_append_cell(row, figures ? figures->series->name : "SERIES", name_width);
    for (int i = 0; i < TMS_TABLE_COLUMNS; i++) {
        enum tms_table_column column = (enum tms_table_column)i;
        struct tms_label cell = figures ? tms_table_cell(figures, column) : (struct tms_label){""};
        g_string_append_printf(row, "  %*s", column == TMS_TABLE_CAUSE ? 0 : widths[column],
                               figures ? cell.text : tms_table_heading(column));
    }
    say(report, "%s%s%s", row->str, figures && figures->culprit ? ": " : "",
        figures && figures->culprit ? figures->culprit : "");
}

static void tell_table(const struct report *report)
{
    size_t own = 0;
    while (own < report->count && !report->series[own].series->housekeeping)
        own++;
    size_t shown = report->options->all ? report->count : MIN(own, ROWS);
    int name_width = (int)strlen("SERIES");
    int widths[TMS_TABLE_COLUMNS] = {0};
    for (size_t i = 0; i < shown; i++) {
        g_autofree char *name = tms_text_printable(report->series[i].series->name);
        name_width =
            MAX(name_width, MIN(tms_text_width(name), report->options->all ? INT16_MAX : NAME_WIDTH));
        for (int column = 0; column < TMS_TABLE_COLUMNS; column++) {
            size_t cell = strlen(tms_table_cell(&report->series[i], (enum tms_table_column)column).text);
            widths[column] =
                MAX(widths[column], (int)MAX(cell, strlen(tms_table_heading((enum tms_table_column)column))));
        }
    }
    for (size_t i = 0; shown && i <= shown; i++)
        say_row(report, i ? &report->series[i - 1] : NULL, widths, name_width);
    if (shown < own)
        say(report, "and %s more series; `report --all` lists them",
            tms_count_text(report->count - shown).text);
    else if (shown < report->count)
        say(report, "and %s series of the runtime's own waits; `report --all` lists them",
            tms_count_text(report->count - shown).text);
    if (report->count)
        skip_line(report);
}

static void tell_stack(const struct report *report, const char *stack)
{
    g_auto(GStrv) frames = g_strsplit(stack, "\n", -1);
    guint count = g_strv_length(frames);
    guint own = (guint)tms_stack_place_index(stack);
    for (guint i = 0; count > 1 && i < count; i++) {
        /* The frames around the program's own are the ones worth the room. */
        if (i < FRAMES / 2 || (i + 1 >= own && i < MAX(own + FRAMES / 2, FRAMES)))
            say(report, "      %s", frames[i]);
        else if (i == FRAMES / 2 && own > i + 1)
            say(report, "      ...");
    }
}

static void tell_stalls(const struct report *report)
{
    const struct tms_tally *tally = &report->trace->tally;
    if (!tally->stall_count)
        return;
    if (tally->stall_count == 1)
        say(report, "The loop stalled once:");
    else
        say(report,
            "The loop stalled %s times, for %s in all. The longest:", tms_count_text(tally->stall_count).text,
            tms_duration_text(tally->stalled_ns).text);
    for (guint i = 0; i < MIN(tally->stalls->len, STALLS); i++) {
        const struct tms_event *stall = &g_array_index(tally->stalls, struct tms_event, i);
        g_autofree char *words = tms_stall_words(report->trace, stall);
        g_autofree char *place = stall->text ? tms_stack_place(stall->text) : NULL;
        say(report, "  %s%s%s", words, place ? ", in " : "", place ? place : "");
        if (place && i == 0)
            tell_stack(report, stall->text);
    }
    skip_line(report);
}

static void tell_source(const struct report *report)
{
    const struct tms_trace *trace = report->trace;
    g_autofree char *words = tms_trace_words(trace);
    words[0] = g_ascii_toupper(words[0]);
    say(report, "%s.", words);
    if (trace->has_info && trace->info.source == TMS_SELF_TIMED)
        say(report, "Kernel causes (slack, irq, runqueue, throttled, stopped) are absent: they need `sudo "
                    "timerscope record`.");
    g_autofree char *advice = tms_advice(trace, report->count ? report->series : NULL, report->options->path);
    if (advice)
        say(report, "Try: %s", advice);
}

void tms_report_write(const struct tms_trace *trace, const struct tms_report_options *options, FILE *out)
{
    g_autoptr(GArray) list = tms_figures_list(trace);
    g_array_sort(list, tms_figures_compare_harm);
    const struct report report = {trace, options, out, (const void *)list->data, list->len};
    g_autofree char *damage = tms_damage_words(trace);
    if (damage) {
        say(&report, "Incomplete: %s. The figures cover the rest.", damage);
        skip_line(&report);
    }
    tell_stories(&report);
    tell_table(&report);
    tell_stalls(&report);
    tell_source(&report);
}
