#include <string.h>

#include "sim/cron/explain.h"
#include "tracer/base/civil.h"
#include "tracer/base/clock.h"
#include "tracer/base/text.h"
#include "tracer/export/json.h"
#include "ui/cli/cli.h"

enum { MOST_RUNS = 1000000, COMPARED_YEARS = 5 };

struct query {
    struct tms_cron *cron;
    struct tms_zone *zone;
    tms_wall from;
    int64_t count;
};

/* `Sun 2027-03-14 03:30:00`, for a reading of the wall clock. */
static struct tms_label reading_words(tms_wall reading)
{
    struct tms_label label;
    g_snprintf(label.text, sizeof label.text, "%.3s %.10s %.8s",
               tms_weekday_name(tms_weekday_of(tms_floor_div(reading, TMS_DAY))),
               tms_timestamp_text(reading, 0).text, tms_time_of_day_text(reading, 0).text);
    return label;
}

static struct tms_label local_words(const struct query *query, tms_wall time)
{
    int32_t offset_s = tms_zone_offset_s(query->zone, time);
    struct tms_label label;
    g_snprintf(label.text, sizeof label.text, "%s %s", reading_words(time + offset_s * TMS_SECOND).text,
               tms_offset_text(offset_s).text);
    return label;
}

static void print_drops(const struct query *query, tms_wall after, tms_wall until)
{
    for (tms_wall change = after; (change = tms_zone_next_change(query->zone, change)) <= until;) {
        tms_wall first;
        uint64_t count = tms_cron_dropped(query->cron, query->zone, change, &first);
        if (!count)
            continue;
        printf("  %-30s  %-20s  dropped: the clock skips it", reading_words(first).text, "-");
        if (count > 1)
            printf(", and %s more", tms_count_text(count - 1).text);
        putchar('\n');
    }
}

static void print_run(const struct query *query, tms_wall run)
{
    tms_wall skipped;
    enum tms_run_mark mark = tms_cron_mark(query->cron, query->zone, run, &skipped);
    printf("  %s  %s", local_words(query, run).text, tms_timestamp_text(run, 0).text);
    if (mark == TMS_RUN_MOVED)
        printf("  moved: the clock skips %.8s", tms_time_of_day_text(skipped, 0).text);
    else if (mark == TMS_RUN_MERGED)
        printf("  one run for two: the clock skips %.8s", tms_time_of_day_text(skipped, 0).text);
    else if (mark == TMS_RUN_ONCE)
        printf("  runs once, though the clock repeats this time");
    else if (mark == TMS_RUN_REPEATED)
        printf("  repeated: the clock went back");
    putchar('\n');
}

/* Returns the first moment after `after` at which only one of the two runs, looking as far as `until`. They
 * can part only on the days that they pick or at a clock change, so the rest is compared by counts. */
static tms_wall first_difference(const struct query *query, const struct tms_cron *other, tms_wall until)
{
    for (tms_wall at = query->from; at < until;) {
        tms_wall ours = tms_cron_next(query->cron, query->zone, at);
        tms_wall theirs = tms_cron_next(other, query->zone, at);
        if (ours != theirs || ours == TMS_NEVER)
            return ours == theirs ? TMS_NEVER : MIN(ours, theirs);
        tms_wall change = tms_zone_next_change(query->zone, MAX(ours - TMS_DAY, -TMS_NEVER));
        tms_wall day_end = MIN(ours + 12 * TMS_HOUR, change - 1);
        bool alike = day_end > ours && tms_cron_count(query->cron, query->zone, ours, day_end) ==
                                           tms_cron_count(other, query->zone, ours, day_end);
        at = alike ? day_end : ours;
    }
    return TMS_NEVER;
}

static void print_other_dialect(const struct query *query, tms_wall last_shown)
{
    enum tms_dialect dialect =
        query->cron->dialect == TMS_DIALECT_NODE ? TMS_DIALECT_VIXIE : TMS_DIALECT_NODE;
    struct tms_error error;
    struct tms_cron *other = tms_cron_new(tms_cron_text(query->cron), dialect, &error);
    if (!other) {
        printf("\nThe %s dialect differs: there it can never match.\n", tms_dialect_names[dialect]);
        return;
    }
    tms_wall parting = first_difference(
        query, other, MAX(last_shown, tms_time_add(query->from, TMS_DAY * 366 * COMPARED_YEARS)));
    if (parting != TMS_NEVER) {
        bool only_theirs = tms_cron_next(other, query->zone, parting - 1) == parting;
        printf("\nThe %s dialect differs: it would %s at %s", tms_dialect_names[dialect],
               only_theirs ? "run" : "not run", local_words(query, parting).text);
        printf(memcmp(other->days, query->cron->days, sizeof other->days) != 0
                   ? ", as it combines the two day fields the other way.\n"
                   : ", around a change of the clock.\n");
    }
    tms_cron_free(other);
}

static void print_text(const struct query *query)
{
    g_autofree char *meaning = tms_cron_describe(query->cron);
    printf("%s (%s).\n\n  %-30s  UTC\n", meaning, tms_zone_name(query->zone), "LOCAL TIME");
    tms_wall at = query->from;
    for (int64_t i = 0; i < query->count; i++) {
        tms_wall next = tms_cron_next(query->cron, query->zone, at);
        if (next == TMS_NEVER) {
            printf("  No further run before the year %d.\n", TMS_END_YEAR);
            break;
        }
        print_drops(query, at, next);
        print_run(query, at = next);
    }
    print_other_dialect(query, at);
}

static void print_json(const struct query *query)
{
    json_t *runs = json_array();
    tms_wall at = query->from;
    for (int64_t i = 0; i < query->count && (at = tms_cron_next(query->cron, query->zone, at)) != TMS_NEVER;
         i++)
        json_array_append_new(runs, json_string_nocheck(tms_timestamp_text(at, 0).text));
    tms_json_put(json_pack("{so}", "next", runs), stdout);
    putchar('\n');
}

static tms_status prepare(struct query *query, const struct tms_arguments *arguments, const char *zone,
                          const char *from, const char *dialect, struct tms_error *error)
{
    if (arguments->operand_count != 1)
        return tms_fail(error, TMS_INVALID,
                        "give one expression, in quotes so that the shell leaves it alone: timerscope cron "
                        "'*/5 * * * *'");
    int index =
        tms_text_choose("dialect", dialect ? dialect : tms_dialect_names[0], tms_dialect_names, error);
    if (index < 0 || !(query->cron = tms_cron_new(arguments->operands[0], (enum tms_dialect)index, error)) ||
        (zone && !(query->zone = tms_zone_new(zone, error))))
        return error->status;
    if (from && tms_zone_parse_time(query->zone, from, &query->from, error))
        return tms_error_prefix(error, "--from: ");
    return TMS_OK;
}

int tms_cron_main(const struct tms_command_info *command, int argc, char **argv)
{
    g_autofree char *zone = NULL;
    g_autofree char *from = NULL;
    g_autofree char *count = NULL;
    g_autofree char *dialect = NULL;
    gboolean json = FALSE;
    const GOptionEntry options[] = {
        TMS_OPTION_TEXT("zone", 0, &zone, "ZONE", "Read it in this time zone (default UTC)"),
        TMS_OPTION_TEXT("from", 0, &from, "TIME", "List the runs after this time (default now)"),
        TMS_OPTION_TEXT("count", 'n', &count, "COUNT", "List this many (default 5)"),
        TMS_OPTION_TEXT("dialect", 0, &dialect, "DIALECT", "node (the default) or vixie"),
        TMS_OPTION_FLAG("json", &json, "Write the runs as JSON, in UTC"),
        {0},
    };
    struct tms_error error;
    struct tms_arguments arguments;
    struct query query = {.from = tms_clock_read(CLOCK_REALTIME), .count = 5};
    bool failed = tms_cli_parse(command, options, argc, argv, -1, &arguments, &error) ||
                  tms_cli_number("-n", count, 1, MOST_RUNS, &query.count, &error) ||
                  prepare(&query, &arguments, zone, from, dialect, &error);
    if (!failed)
        (json ? print_json : print_text)(&query);
    tms_cron_free(query.cron);
    tms_zone_free(query.zone);
    return failed ? tms_error_print(&error) : tms_cli_flush(stdout, "standard output");
}
