#include "tracer/analysis/verdict.h"

#include "tracer/analysis/words.h"
#include "tracer/base/text.h"
#include "tracer/format/stack.h"

enum { MOST_LINES = 5 };

struct reading {
    uint32_t id;
    int64_t figure;
    bool holds;
};

/* A run that is still owed at the end is at least as late as it was by then. */
static bool measure_lateness(const struct tms_budget *budget, const struct tms_series_tally *tally,
                             int64_t *figure)
{
    struct tms_distribution sorted;
    tms_distribution_init(&sorted, &tally->late);
    *figure = budget->metric == TMS_METRIC_EARLY ? MAX(tms_time_sub(0, sorted.min), 0)
                                                 : tms_distribution_at(&sorted, budget->ppm);
    tms_distribution_fini(&sorted);
    bool owed = budget->metric == TMS_METRIC_LATE && tally->trouble && tally->trouble->overdue &&
                (budget->ppm == TMS_PPM_ALL || !tally->count);
    if (owed)
        *figure = MAX(*figure, tally->trouble->worst_overdue.span_ns);
    return tally->count || owed;
}

/* Returns false if the series has no such figure. */
static bool measure(const struct tms_trace *trace, const struct tms_budget *budget, uint32_t id,
                    int64_t *figure)
{
    const struct tms_series_tally *tally = tms_tally_series(&trace->tally, id);
    const struct tms_series *series = tms_catalog_series(&trace->catalog, id);
    const bool owed = tally->trouble && tally->trouble->overdue && tally->count;
    switch (budget->metric) {
    case TMS_METRIC_JITTER:
        *figure = tms_figures_of(trace, id).jitter_ns;
        return tally->has & TMS_HAS_JITTER;
    case TMS_METRIC_DRIFT:
        *figure = tms_span_size(tally->drift_ns);
        return tally->has & TMS_HAS_DRIFT;
    case TMS_METRIC_GAP:
        *figure = MAX(tally->gap_ns, owed ? tms_time_sub(trace->duration_ns, tally->last_ns) : 0);
        return tally->count > 1 || owed;
    case TMS_METRIC_MISSED:
        *figure = tally->trouble ? (int64_t)tally->trouble->missed : 0;
        return series->period_ns || series->schedule || *figure;
    case TMS_METRIC_COUNT:
        *figure = (int64_t)tally->count;
        return true;
    default:
        return measure_lateness(budget, tally, figure);
    }
}

/* Those that fail come first, and then those nearest to failing. */
static gint compare_readings(gconstpointer left, gconstpointer right, gpointer data)
{
    const struct reading *a = left;
    const struct reading *b = right;
    const struct tms_budget *budget = data;
    int order = (a->figure < b->figure) - (a->figure > b->figure);
    return a->holds != b->holds ? a->holds - b->holds : budget->relation & TMS_ABOVE ? -order : order;
}

static char *reading_words(const struct tms_trace *trace, const struct tms_budget *budget,
                           const struct reading *reading)
{
    const struct tms_figures figures = tms_figures_of(trace, reading->id);
    bool explained = !reading->holds && figures.cause != TMS_CAUSE_NONE && budget->metric != TMS_METRIC_COUNT;
    g_autofree char *why = tms_cause_words(figures.cause, figures.culprit);
    return g_strdup_printf("%s in %s%s%s", tms_budget_figure(budget, reading->figure).text,
                           figures.series->name, explained ? ": " : "", explained ? why : "");
}

static void judge_series(const struct tms_trace *trace, const struct tms_budget *budget,
                         struct tms_verdict *verdict)
{
    g_autoptr(GArray) readings = g_array_new(FALSE, FALSE, sizeof(struct reading));
    guint covered = 0;
    guint failures = 0;
    for (uint32_t id = 0; id < tms_catalog_count(&trace->catalog); id++) {
        const struct tms_series *series = tms_catalog_series(&trace->catalog, id);
        struct reading reading = {id};
        if (!series->name || !tms_budget_covers(budget, series->name, series->housekeeping))
            continue;
        covered++;
        if (!measure(trace, budget, id, &reading.figure))
            continue;
        reading.holds = tms_budget_holds(budget, reading.figure);
        failures += !reading.holds;
        g_array_append_val(readings, reading);
    }
    g_array_sort_with_data(readings, compare_readings, (gpointer)budget);

    verdict->passed = readings->len && !failures;
    if (!readings->len)
        g_ptr_array_add(verdict->lines,
                        covered        ? g_strdup("not measured: no series that it covers has this figure")
                        : budget->glob ? g_strdup_printf("no series matches \"%s\"", budget->glob)
                                       : g_strdup("no timer fired"));
    for (guint i = 0; i < MIN(readings->len, CLAMP(failures, 1, MOST_LINES)); i++)
        g_ptr_array_add(verdict->lines,
                        reading_words(trace, budget, &g_array_index(readings, struct reading, i)));
    if (failures > MOST_LINES)
        g_ptr_array_add(verdict->lines,
                        g_strdup_printf("and %s more series", tms_count_text(failures - MOST_LINES).text));
}

static void judge_whole(const struct tms_trace *trace, const struct tms_budget *budget,
                        struct tms_verdict *verdict)
{
    const struct tms_tally *tally = &trace->tally;
    const struct tms_event *longest =
        tally->stalls->len && budget->metric != TMS_METRIC_LOST ? (const void *)tally->stalls->data : NULL;
    int64_t figure = budget->metric == TMS_METRIC_LOST     ? (int64_t)tally->lost
                     : budget->metric == TMS_METRIC_STALLS ? (int64_t)tally->stall_count
                     : longest                             ? longest->span_ns
                                                           : 0;
    verdict->passed = tms_budget_holds(budget, figure);

    GString *line = g_string_new(figure ? tms_budget_figure(budget, figure).text : "none");
    g_autofree char *place = longest && longest->text ? tms_stack_place(longest->text) : NULL;
    if (longest)
        g_string_append_printf(
            line, "%s at %s%s%s", budget->metric == TMS_METRIC_STALLS ? ", the longest" : "",
            tms_moment_words(trace, longest->at_ns).text, place ? " in " : "", place ? place : "");
    g_ptr_array_add(verdict->lines, g_string_free(line, FALSE));
}

static void clear_verdict(gpointer verdict)
{
    g_ptr_array_unref(((struct tms_verdict *)verdict)->lines);
}

static struct tms_verdict *add_verdict(GArray *verdicts, const char *name)
{
    g_array_append_vals(verdicts, &(struct tms_verdict){name, false, g_ptr_array_new_with_free_func(g_free)},
                        1);
    return &g_array_index(verdicts, struct tms_verdict, verdicts->len - 1);
}

GArray *tms_verdicts_of(const struct tms_trace *trace, const GArray *budgets)
{
    GArray *verdicts = g_array_new(FALSE, FALSE, sizeof(struct tms_verdict));
    g_array_set_clear_func(verdicts, clear_verdict);
    struct tms_trace unexcused = *trace;
    for (guint i = 0; i < budgets->len; i++) {
        const struct tms_budget *budget = &g_array_index(budgets, struct tms_budget, i);
        (budget->metric < TMS_METRIC_STALL ? judge_series : judge_whole)(trace, budget,
                                                                         add_verdict(verdicts, budget->text));
        if (budget->metric == TMS_METRIC_LOST)
            unexcused.tally.lost = 0;
    }

    char *damage = tms_damage_words(&unexcused);
    if (damage) {
        GPtrArray *lines = add_verdict(verdicts, "whole trace")->lines;
        g_ptr_array_add(lines, damage);
        if (unexcused.tally.lost)
            g_ptr_array_add(lines, g_strdup("a budget such as 'lost<=10' allows for some"));
    }
    return verdicts;
}

guint tms_verdicts_failed(const GArray *verdicts)
{
    guint failed = 0;
    for (guint i = 0; i < verdicts->len; i++)
        failed += !g_array_index(verdicts, struct tms_verdict, i).passed;
    return failed;
}
