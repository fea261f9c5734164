/* Parsing expressions and rules. */
#include "sim/cron/expression.h"

#include <string.h>

#include "tracer/base/civil.h"
#include "tracer/base/error.h"
#include "tracer/base/text.h"

enum { TEXT_MAX = 4096, SUNDAY_AGAIN = 7 };

const char *const tms_dialect_names[] = {"node", "vixie", NULL};

static const struct {
    const char *name;
    int low, high;
} fields[TMS_FIELD_COUNT] = {
    {"second", 0, 59},
    {"minute", 0, 59},
    {"hour", 0, 23},
    {"day of month", 1, 31},
    {"month", 1, 12},
    {"day of week", 0, SUNDAY_AGAIN},
    {"year", TMS_FIRST_YEAR, TMS_END_YEAR - 1},
};

static bool is_number(const char *text)
{
    return *text && !text[strspn(text, "0123456789")];
}

static int number_of(const char *text)
{
    return (int)MIN(g_ascii_strtoull(text, NULL, 10), INT32_MAX / 2);
}

/* Returns the value of a name or its first three letters or more, or -1. */
static int named_value(enum tms_field field, const char *text)
{
    if ((field != TMS_FIELD_MONTH && field != TMS_FIELD_WEEKDAY) || strlen(text) < 3)
        return -1;
    for (int value = fields[field].low; value <= (field == TMS_FIELD_MONTH ? 12 : 6); value++) {
        const char *name = field == TMS_FIELD_MONTH ? tms_month_name(value) : tms_weekday_name(value);
        if (g_ascii_strncasecmp(text, name, strlen(text)) == 0)
            return value;
    }
    return -1;
}

static tms_status read_value(enum tms_field field, const char *text, int *value, struct tms_error *error)
{
    *value = is_number(text) ? number_of(text) : named_value(field, text);
    if (*value >= fields[field].low && *value <= fields[field].high)
        return TMS_OK;
    if (is_number(text))
        return tms_fail(error, TMS_INVALID, "%s %.20s is outside %d-%d", fields[field].name, text,
                        fields[field].low, fields[field].high);
    const char *also = field == TMS_FIELD_MONTH ? " or JAN-DEC"
                       : field == TMS_FIELD_WEEKDAY
                           ? " or SUN-SAT, as in 5L for the last Friday or 5#2 for the second"
                       : field == TMS_FIELD_DAY ? " or L"
                                                : "";
    return tms_fail(error, TMS_INVALID, "%s \"%.20s\" is not one of %d-%d%s", fields[field].name, text,
                    fields[field].low, fields[field].high, also);
}

/* Ends `text` at `separator` and returns what followed it, or NULL if there is none. */
static char *split(char *text, char separator)
{
    char *rest = strchr(text, separator);
    if (rest)
        *rest++ = '\0';
    return rest;
}

static tms_status read_range(enum tms_field field, char *text, bool stepped, int *low, int *high,
                             struct tms_error *error)
{
    *low = fields[field].low;
    *high = fields[field].high;
    if (strcmp(text, "*") == 0 || strcmp(text, "?") == 0)
        return TMS_OK;
    const char *upper = *text ? split(text + 1, '-') : NULL;
    if (read_value(field, text, low, error) || (upper && read_value(field, upper, high, error)))
        return TMS_INVALID;
    if (!upper && !stepped)
        *high = *low;
    if (field == TMS_FIELD_WEEKDAY && *high == 0 && *low > 0)
        *high = SUNDAY_AGAIN;
    if (*low > *high)
        return tms_fail(error, TMS_INVALID, "%s range %d-%d runs backwards; write it as %d-%d,%d-%d",
                        fields[field].name, *low, *high, *low, fields[field].high, fields[field].low, *high);
    return TMS_OK;
}

static tms_status read_nth_weekday(struct tms_cron *cron, const char *day, const char *week,
                                   struct tms_error *error)
{
    int weekday;
    if (read_value(TMS_FIELD_WEEKDAY, day, &weekday, error))
        return TMS_INVALID;
    if (week && (!is_number(week) || number_of(week) < 1 || number_of(week) > 5))
        return tms_fail(error, TMS_INVALID, "day of week %s#%.20s: the week is outside 1-5", day, week);
    cron->weekdays_in_week[week ? number_of(week) - 1 : TMS_LAST_WEEK] |=
        (uint8_t)(1U << (unsigned)weekday % 7);
    return TMS_OK;
}

static tms_status read_item(struct tms_cron *cron, enum tms_field field, char *item, struct tms_error *error)
{
    size_t length = strlen(item);
    bool ends_in_l = length && g_ascii_tolower(item[length - 1]) == 'l';
    if (field == TMS_FIELD_DAY && ends_in_l && length == 1) {
        cron->last_day = true;
        return TMS_OK;
    }
    if (field == TMS_FIELD_WEEKDAY && strchr(item, '#'))
        return read_nth_weekday(cron, item, split(item, '#'), error);
    if (field == TMS_FIELD_WEEKDAY && ends_in_l && length > 1) {
        item[length - 1] = '\0';
        return read_nth_weekday(cron, item, NULL, error);
    }
    const char *step = split(item, '/');
    if (step && (!is_number(step) || !number_of(step)))
        return tms_fail(error, TMS_INVALID, "%s step \"%.20s\" is outside 1-%d", fields[field].name, step,
                        fields[field].high - fields[field].low + 1);
    int low;
    int high;
    if (read_range(field, item, step != NULL, &low, &high, error))
        return TMS_INVALID;
    for (int value = low; value <= high; value += step ? number_of(step) : 1) {
        int bit = field == TMS_FIELD_WEEKDAY ? value % 7
                  : field == TMS_FIELD_YEAR  ? value - TMS_FIRST_YEAR
                                             : value;
        cron->values[(int)field + bit / 64] |= UINT64_C(1) << bit % 64;
    }
    return TMS_OK;
}

static tms_status read_field(struct tms_cron *cron, enum tms_field field, const char *text,
                             struct tms_error *error)
{
    g_autofree char *copy = g_strdup(text);
    for (char *item = copy, *rest; item; item = rest) {
        rest = split(item, ',');
        if (read_item(cron, field, g_strstrip(item), error))
            return TMS_INVALID;
    }
    return TMS_OK;
}

static uint32_t matching_days(const struct tms_cron *cron, int length, int first_weekday)
{
    uint32_t days = 0;
    for (int day = 1; day <= length; day++) {
        int weekday = (first_weekday + day - 1) % 7;
        unsigned in_this_week = cron->weekdays_in_week[(day - 1) / 7] |
                                (day + 7 > length ? cron->weekdays_in_week[TMS_LAST_WEEK] : 0U);
        bool by_date = tms_cron_has(cron, TMS_FIELD_DAY, day) || (cron->last_day && day == length);
        bool by_weekday = tms_cron_has(cron, TMS_FIELD_WEEKDAY, weekday) || (in_this_week >> weekday & 1);
        days |= (uint32_t)(cron->either_day ? by_date || by_weekday : by_date && by_weekday) << day;
    }
    return days;
}

static bool is_starred(const char *text)
{
    return *text == '*' || *text == '?';
}

static bool restricts_days(const char *text, enum tms_dialect dialect)
{
    if (dialect == TMS_DIALECT_VIXIE)
        return !is_starred(text);
    return !is_starred(text) || (text[1] && strcmp(text + 1, "/1") != 0);
}

static tms_status compile(struct tms_cron *cron, const char *const texts[TMS_FIELD_COUNT], bool is_rule,
                          struct tms_error *error)
{
    for (int field = 0; field < TMS_FIELD_COUNT; field++) {
        if (read_field(cron, (enum tms_field)field, texts[field], error))
            return TMS_INVALID;
    }
    cron->either_day = !is_rule && restricts_days(texts[TMS_FIELD_DAY], cron->dialect) &&
                       restricts_days(texts[TMS_FIELD_WEEKDAY], cron->dialect);
    cron->real_time = cron->dialect == TMS_DIALECT_VIXIE
                          ? is_starred(texts[TMS_FIELD_MINUTE]) || is_starred(texts[TMS_FIELD_HOUR])
                          : cron->values[TMS_FIELD_HOUR] == (UINT64_C(1) << 24) - 1;
    for (int length = 28; length <= 31; length++) {
        for (int weekday = 0; weekday < 7; weekday++)
            cron->days[length - 28][weekday] = matching_days(cron, length, weekday);
    }
    if (tms_cron_next_local(cron, TMS_FIRST_S) == INT64_MAX)
        return tms_fail(error, TMS_INVALID,
                        "it can never match: day of month %.40s%s%.40s does not occur in month %.40s%s",
                        texts[TMS_FIELD_DAY], is_starred(texts[TMS_FIELD_WEEKDAY]) ? "" : " on day of week ",
                        is_starred(texts[TMS_FIELD_WEEKDAY]) ? "" : texts[TMS_FIELD_WEEKDAY],
                        texts[TMS_FIELD_MONTH], is_starred(texts[TMS_FIELD_YEAR]) ? "" : " of those years");
    return TMS_OK;
}

static const char *expand_macro(const char *macro, struct tms_error *error)
{
    static const char *const names[] = {"@yearly",   "@annually", "@monthly",  "@weekly",
                                        "@daily",    "@midnight", "@hourly",   "@minutely",
                                        "@secondly", "@weekdays", "@weekends", NULL};
    static const char *const meanings[] = {"0 0 1 1 *",   "0 0 1 1 *",   "0 0 1 * *",  "0 0 * * 0",
                                           "0 0 * * *",   "0 0 * * *",   "0 * * * *",  "* * * * *",
                                           "* * * * * *", "0 0 * * 1-5", "0 0 * * 0,6"};
    if (g_ascii_strcasecmp(macro, "@reboot") == 0) {
        tms_error_set(error, TMS_INVALID, "@reboot is not a time; give the job `immediate` instead");
        return NULL;
    }
    int index = tms_text_choose("macro", macro, names, error);
    return index < 0 ? NULL : meanings[index];
}

/* Returns the text with one space between its fields, and none around a comma. */
static char *tidy(const char *expression)
{
    GString *out = g_string_new(NULL);
    for (const char *at = expression; *at; at++) {
        if (!g_ascii_isspace(*at))
            g_string_append_c(out, *at);
        else if (out->len && out->str[out->len - 1] != ',' && at[1] && at[1] != ',' &&
                 !g_ascii_isspace(at[1]))
            g_string_append_c(out, ' ');
    }
    return g_string_free(out, FALSE);
}

static tms_status parse(struct tms_cron *cron, struct tms_error *error)
{
    if (strlen(cron->text) > TEXT_MAX)
        return tms_fail(error, TMS_INVALID, "it is longer than the limit of %d bytes", TEXT_MAX);
    const char *text = *cron->text == '@' ? expand_macro(cron->text, error) : cron->text;
    if (!text)
        return TMS_INVALID;
    g_auto(GStrv) words = g_strsplit(text, " ", -1);
    guint count = g_strv_length(words);
    if (count != 5 && count != 6)
        return tms_fail(
            error, TMS_INVALID,
            "it has %u field%s, and needs 5 (minute hour day month weekday), or 6 with seconds first", count,
            tms_plural(count));
    const char *texts[TMS_FIELD_COUNT] = {[TMS_FIELD_SECOND] = "0", [TMS_FIELD_YEAR] = "*"};
    for (guint i = 0; i < count; i++)
        texts[6 - count + i] = words[i];
    return compile(cron, texts, false, error);
}

static struct tms_cron *checked(struct tms_cron *cron, const char *what, tms_status status,
                                struct tms_error *error)
{
    if (!status)
        return cron;
    tms_error_prefix(error, "%s \"%.120s\": ", what, cron->text);
    tms_cron_free(cron);
    return NULL;
}

struct tms_cron *tms_cron_new(const char *expression, enum tms_dialect dialect, struct tms_error *error)
{
    struct tms_cron *cron = g_new0(struct tms_cron, 1);
    cron->dialect = dialect;
    cron->text = tidy(expression);
    return checked(cron, "cron", parse(cron, error), error);
}

struct tms_cron *tms_cron_new_rule(const struct tms_cron_rule *rule, struct tms_error *error)
{
    static const char *const keys[] = {"second", "minute", "hour", "day", "month", "weekday", "year"};
    const char *texts[] = {rule->second, rule->minute,  rule->hour, rule->day,
                           rule->month,  rule->weekday, rule->year};
    GString *text = g_string_new(NULL);
    for (int field = 0; field < TMS_FIELD_COUNT; field++) {
        if (texts[field])
            g_string_append_printf(text, "%s%s=%s", text->len ? " " : "", keys[field], texts[field]);
        else
            texts[field] = field == TMS_FIELD_SECOND ? "0" : "*";
    }
    struct tms_cron *cron = g_new0(struct tms_cron, 1);
    cron->text = g_string_free(text, FALSE);
    return checked(cron, "rule", compile(cron, texts, true, error), error);
}

void tms_cron_free(struct tms_cron *cron)
{
    if (cron)
        g_free(cron->text);
    g_free(cron);
}

const char *tms_cron_text(const struct tms_cron *cron)
{
    return cron->text;
}
