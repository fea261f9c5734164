/* A parsed expression: a set of values for each field. */
#ifndef TMS_CRON_EXPRESSION_H
#define TMS_CRON_EXPRESSION_H

#include "sim/cron/zone.h"

enum tms_field {
    TMS_FIELD_SECOND,
    TMS_FIELD_MINUTE,
    TMS_FIELD_HOUR,
    TMS_FIELD_DAY,
    TMS_FIELD_MONTH,
    TMS_FIELD_WEEKDAY,
    TMS_FIELD_YEAR,
    TMS_FIELD_COUNT,
};

enum { TMS_LAST_WEEK = 5, TMS_YEAR_WORDS = (TMS_END_YEAR - TMS_FIRST_YEAR + 63) / 64 };

struct tms_cron {
    /* Bit n of a field is the value n. The years go on for several words, from TMS_FIRST_YEAR. */
    uint64_t values[TMS_FIELD_YEAR + TMS_YEAR_WORDS];
    /* The days that match in a month, by its length less 28 and the weekday of its first day. */
    uint32_t days[4][7];
    bool real_time; /* runs in both passes of a repeated hour, and makes nothing up for a gap */
    bool either_day;
    bool last_day;
    uint8_t weekdays_in_week[TMS_LAST_WEEK + 1]; /* `n#k` is in [k - 1], and `nL` in [TMS_LAST_WEEK] */
    enum tms_dialect dialect;
    char *text;
};

static inline bool tms_cron_has(const struct tms_cron *cron, enum tms_field field, int value)
{
    unsigned bit = (unsigned)(field == TMS_FIELD_YEAR ? value - TMS_FIRST_YEAR : value);
    return cron->values[field + bit / 64] >> bit % 64 & 1;
}

/* The names of the dialects, ending in NULL. */
extern const char *const tms_dialect_names[];

/* Returns the first matching reading of the wall clock at or after `local_s`, or INT64_MAX. */
int64_t tms_cron_next_local(const struct tms_cron *cron, int64_t local_s);

/* Returns how many readings match from `from_s` up to, but not including, `to_s`. */
uint64_t tms_cron_count_local(const struct tms_cron *cron, int64_t from_s, int64_t to_s);

#endif
