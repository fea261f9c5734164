/* Cron expressions and zones: against tables of known answers, zdump, and a plain scan. */
#include <stdio.h>

#include "sim/cron/explain.h"
#include "tests/support/run.h"
#include "tracer/base/civil.h"

typedef struct tms_cron tms_cron;
typedef struct tms_zone tms_zone;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tms_cron, tms_cron_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tms_zone, tms_zone_free)

/* Returns the next occurrences, joined by commas, or "reject". */
static char *next_runs(const char *expression, const char *zone_name, const char *from,
                       enum tms_dialect dialect, size_t count)
{
    g_autoptr(tms_cron) cron = tms_cron_new(expression, dialect, NULL);
    g_autoptr(tms_zone) zone = tms_zone_new(zone_name, NULL);
    tms_wall at = 0;
    assert_quietly(zone && !tms_zone_parse_time(zone, from, &at, NULL), "cannot read %s %s", zone_name, from);
    GString *text = g_string_new(cron ? "" : "reject");
    while (cron && count-- > 0)
        g_string_append_printf(text, "%s%s", tms_timestamp_text(at = tms_cron_next(cron, zone, at), 0).text,
                               count ? "," : "");
    return g_string_free(text, FALSE);
}

static char **rows_of(const char *path)
{
    g_autofree char *text = read_file(path, NULL);
    return g_strsplit(g_strchomp(text), "\n", -1);
}

TEST(the_cases_that_other_libraries_agree_on_pass)
{
    g_auto(GStrv) rows = rows_of(SOURCE("tests/data/cron-agreed.tsv"));
    ck_assert_uint_eq(g_strv_length(rows), 1500);
    for (char **row = rows; *row; row++) {
        g_auto(GStrv) cells = g_strsplit(*row, "\t", -1);
        g_autofree char *found = next_runs(cells[0], cells[1], cells[2], TMS_DIALECT_NODE, 5);
        assert_quietly(strcmp(found, cells[3]) == 0, "%s\ngave %s", *row, found);
    }
}

TEST(the_disputed_cases_follow_each_dialect)
{
    g_auto(GStrv) rows = rows_of(SOURCE("tests/data/cron-disputed.tsv"));
    ck_assert_uint_eq(g_strv_length(rows), 52);
    for (char **row = rows + 1; *row; row++) {
        g_auto(GStrv) cells = g_strsplit(*row, "\t", -1);
        g_autofree char *node = next_runs(cells[1], cells[2], cells[3], TMS_DIALECT_NODE, 3);
        ck_assert_msg(strcmp(node, cells[4]) == 0, "%s\ngave %s", *row, node);
        if (!g_ascii_isdigit(*cells[5]))
            continue;
        /* Debian's cron starts a job once for each wall time in a gap, all at the same instant. */
        g_autoptr(GRegex) repeats = g_regex_new("([^,]+)(,\\1)+", 0, 0, NULL);
        g_autofree char *debian = g_regex_replace(repeats, cells[5], -1, 0, "\\1", 0, NULL);
        g_autofree char *vixie = next_runs(cells[1], cells[2], cells[3], TMS_DIALECT_VIXIE, 3);
        ck_assert_msg(g_str_has_prefix(vixie, debian), "%s\ngave %s", *row, vixie);
    }
}

static const char *const sundays[][4] = {
    {"0 8 * * 0", "America/Chicago", "2026-03-08T05:45:00Z", "2026-03-08T13:00:00Z"},
    {"0 12 * * 0", "Europe/Berlin", "2022-03-24T11:00:00Z", "2022-03-27T10:00:00Z"},
    {"0 12 * * 0", "Europe/Dublin", "2040-01-01T00:00:00Z", "2040-01-01T12:00:00Z"},
};

TEST_EACH(a_run_on_the_day_of_a_change_or_beyond_2038_is_right, sundays)
{
    g_autofree char *found = next_runs(sundays[_i][0], sundays[_i][1], sundays[_i][2], TMS_DIALECT_NODE, 1);
    ck_assert_str_eq(found, sundays[_i][3]);
}

static const char *const mistakes[][2] = {
    {"0 25 * * *", "hour 25 is outside 0-23"},
    {"60 * * * * *", "second 60 is outside 0-59"},
    {"0 0 0 * *", "day of month 0 is outside 1-31"},
    {"0 0 * Jnu *", "month \"Jnu\" is not one of 1-12"},
    {"0 0 * * 8", "day of week 8 is outside 0-7"},
    {"*/0 * * * *", "minute step \"0\""},
    {"0 0 30 2 *", "can never match"},
    {"0 0 * * 1#6", "outside 1-5"},
    {"0 22-2 * * *", "write it as 22-23,0-2"},
    {"1,,2 * * * *", "minute \"\""},
    {"@dialy", "did you mean \"@daily\""},
    {"@reboot", "immediate"},
    {"* * * * * * *", "7 fields"},
    {"", "0 fields"},
    {"99999999999999999999 * * * *", "is outside 0-59"},
    {"-1 * * * *", "minute \"-1\""},
};

TEST_EACH(a_bad_expression_names_the_field_the_value_and_the_range, mistakes)
{
    struct tms_error error;
    ck_assert_ptr_null(tms_cron_new(mistakes[_i][0], TMS_DIALECT_NODE, &error));
    assert_contains(error.message, mistakes[_i][1]);
}

static const char *const not_zones[] = {
    "Mars/Olympus", "", "America", "localtime", "../zoneinfo/UTC", "/etc/localtime", "right/UTC", "+25:00"};

TEST_EACH(an_unknown_zone_is_an_error, not_zones)
{
    struct tms_error error;
    ck_assert_ptr_null(tms_zone_new(not_zones[_i], &error));
    assert_contains(error.message, "unknown time zone");
}

static const char *const meanings[][2] = {
    {"*/5 * * * *", "Every 5 minutes"},
    {"30 2 * * *", "At 02:30, every day"},
    {"0 */2 * * *", "At minute 0 of every 2 hours, every day"},
    {"*/15 9-17 * * mon-fri", "Every 15 minutes, in hours 9 to 17, on Monday to Friday"},
    {"*/40 * * * *", "At minutes 0 and 40 of every hour"},
    {"0 0 1,L 2 5#2", "At 00:00, on day 1 and the last day of the month and also on the second Friday of the "
                      "month, in February"},
    {"* * * * * *", "Every second"},
};

TEST_EACH(an_expression_is_put_in_plain_words, meanings)
{
    g_autoptr(tms_cron) cron = tms_cron_new(meanings[_i][0], TMS_DIALECT_NODE, NULL);
    g_autofree char *words = tms_cron_describe(cron);
    ck_assert_str_eq(words, meanings[_i][1]);
}

static char **installed_zones(void)
{
    g_autofree char *names = output_of("cd /usr/share/zoneinfo && find [A-Z]* ! -type d | sort");
    char **zones = g_strsplit(g_strchomp(names), "\n", -1);
    ck_assert_uint_gt(g_strv_length(zones), 300);
    return zones;
}

static const char *with_zdump(void)
{
    return with_programs("zdump");
}

/* zdump -i gives each change as the new local time, and the new offset. */
static void check_change(const struct tms_zone *zone, char **cells, tms_wall *last)
{
    int parts[3] = {0};
    for (size_t i = 0; i < 3 && strlen(cells[2]) > 2 * i + 1; i++)
        parts[i] = (cells[2][2 * i + 1] - '0') * 10 + cells[2][2 * i + 2] - '0';
    int32_t offset_s = (*cells[2] == '-' ? -1 : 1) * (parts[0] * 3600 + parts[1] * 60 + parts[2]);
    g_autofree char *text = g_strconcat(cells[0], " ", cells[1], strlen(cells[1]) == 2 ? ":00" : "", NULL);
    struct tms_timestamp local;
    tms_wall at = tms_timestamp_parse(text, &local, NULL) ? *last : local.local_ns - offset_s * TMS_SECOND;
    assert_quietly(tms_zone_offset_s(zone, at) == offset_s, "%s at %s is not %s", tms_zone_name(zone), text,
                   cells[2]);
    assert_quietly(tms_zone_next_change(zone, *last) >= at, "%s has a change of its own before %s",
                   tms_zone_name(zone), text);
    *last = at;
}

TEST_WITH(offsets_agree_with_zdump_for_every_zone_up_to_2100, 1, with_zdump)
{
    g_auto(GStrv) zones = installed_zones();
    size_t changes = 0;
    for (char **name = zones; *name; name++) {
        g_autoptr(tms_zone) zone = tms_zone_new(*name, NULL);
        g_autofree char *dump = output_of("zdump -i -c 1901,2101 %s", *name);
        g_auto(GStrv) lines = g_strsplit(dump, "\n", -1);
        tms_wall last = tms_date_days((struct tms_date){1901, 1, 1}) * TMS_DAY;
        for (char **line = lines; *line; line++) {
            g_auto(GStrv) cells = g_strsplit(*line, "\t", -1);
            if (g_strv_length(cells) >= 3)
                check_change(zone, cells, &last);
            changes += g_strv_length(cells) >= 3;
        }
        ck_assert_msg(tms_zone_next_change(zone, last) >
                          tms_date_days((struct tms_date){2101, 1, 1}) * TMS_DAY,
                      "%s has more changes", *name);
    }
    ck_assert_uint_gt(changes, 30000);
}

static bool matches(const struct tms_cron *cron, int64_t local_s)
{
    struct tm reading;
    gmtime_r(&(time_t){local_s}, &reading);
    bool by_date = tms_cron_has(cron, TMS_FIELD_DAY, reading.tm_mday);
    bool by_weekday = tms_cron_has(cron, TMS_FIELD_WEEKDAY, reading.tm_wday);
    return tms_cron_has(cron, TMS_FIELD_MINUTE, reading.tm_min) &&
           tms_cron_has(cron, TMS_FIELD_HOUR, reading.tm_hour) &&
           (cron->either_day ? by_date || by_weekday : by_date && by_weekday);
}

enum { SCAN_MINUTES = 4 * 1440 };

/* Walks the minutes one by one as a daemon would, and marks those at which the job runs. */
static void scan(const struct tms_cron *cron, const struct tms_zone *zone, int64_t from_s,
                 bool runs[SCAN_MINUTES + 1440])
{
    int64_t latest_s = from_s + tms_zone_offset_s(zone, from_s * TMS_SECOND) - 60;
    for (int64_t minute = 0; minute < SCAN_MINUTES; minute++) {
        int64_t local_s = from_s + 60 * minute + tms_zone_offset_s(zone, (from_s + 60 * minute) * TMS_SECOND);
        runs[minute] |= matches(cron, local_s) && (cron->real_time || local_s > latest_s);
        for (int64_t skipped = 0; !cron->real_time && latest_s + 60 * (skipped + 1) < local_s; skipped++)
            runs[minute + (cron->dialect == TMS_DIALECT_NODE ? skipped : 0)] |=
                matches(cron, latest_s + 60 * (skipped + 1));
        latest_s = MAX(latest_s, local_s);
    }
}

static char *random_expression(GRand *random)
{
    static const char *const minutes[] = {"*", "*/20", "0", "30", "15,45", "5-50/9"};
    static const char *const hours[] = {"*", "0-23", "*/2", "0", "1", "2", "3", "23", "0-3", "1,2,22-23"};
    static const char *const days[] = {"* * *", "* * *", "* * 0", "*/2 * 6,0", "1-15 * *", "1-20 * 5-7"};
    return g_strjoin(" ", minutes[g_rand_int_range(random, 0, 6)], hours[g_rand_int_range(random, 0, 10)],
                     days[g_rand_int_range(random, 0, 6)], NULL);
}

static void check_against_scan(const struct tms_cron *cron, const struct tms_zone *zone, int64_t from_s,
                               GRand *random)
{
    bool runs[SCAN_MINUTES + 1440] = {0};
    scan(cron, zone, from_s, runs);
    uint64_t count = 0;
    tms_wall last = (from_s - 1) * TMS_SECOND;
    for (int64_t minute = 0; minute < SCAN_MINUTES; minute++) {
        if (!runs[minute])
            continue;
        tms_wall run = (from_s + 60 * minute) * TMS_SECOND;
        tms_wall anywhere = last + (tms_span)g_rand_double_range(random, 0, (double)(run - last - 1));
        assert_quietly(tms_cron_next(cron, zone, last) == run && tms_cron_next(cron, zone, anywhere) == run,
                       "%s (%s) in %s: %s is missing", tms_cron_text(cron), tms_dialect_names[cron->dialect],
                       tms_zone_name(zone), tms_timestamp_text(run, 0).text);
        last = run;
        count++;
    }
    assert_quietly(tms_cron_count(cron, zone, (from_s - 1) * TMS_SECOND, last) == count,
                   "%s in %s: wrong count", tms_cron_text(cron), tms_zone_name(zone));
}

TEST(occurrences_agree_with_a_plain_scan_in_every_zone_from_any_start_under_any_TZ)
{
    g_autoptr(GRand) random = test_random();
    g_auto(GStrv) zones = installed_zones();
    for (char **name = zones; *name; name++) {
        g_autoptr(tms_zone) zone = tms_zone_new(*name, NULL);
        g_setenv("TZ", zones[g_rand_int_range(random, 0, (gint32)g_strv_length(zones))], TRUE);
        tzset();
        for (int round = 0; round < 6; round++) {
            /* From 1973 every offset is whole minutes. */
            tms_wall start = (tms_wall)g_rand_int_range(random, 1100, round % 2 ? 20000 : 48000) * TMS_DAY;
            tms_wall change = tms_zone_next_change(zone, start);
            int64_t from_s =
                (change == TMS_NEVER ? start : change) / TMS_MINUTE * 60 - INT64_C(2) * TMS_DAY_S;
            g_autofree char *expression = random_expression(random);
            g_autoptr(tms_cron) cron =
                tms_cron_new(expression, (enum tms_dialect)g_rand_boolean(random), NULL);
            check_against_scan(cron, zone, from_s, random);
        }
    }
}

TEST(the_search_ends_with_the_calendar)
{
    g_autoptr(tms_cron) cron = tms_cron_new_rule(
        &(struct tms_cron_rule){.year = "2030", .month = "jan", .day = "1", .hour = "0", .minute = "0"},
        NULL);
    g_autoptr(tms_zone) zone = tms_zone_new("Europe/Berlin", NULL);
    tms_wall run = tms_cron_next(cron, zone, INT64_MIN);
    ck_assert_str_eq(tms_timestamp_text(run, 0).text, "2029-12-31T23:00:00Z");
    ck_assert_int_eq(tms_cron_next(cron, zone, run), TMS_NEVER);
    ck_assert_int_eq(tms_cron_next(cron, zone, INT64_MAX), TMS_NEVER);
}
