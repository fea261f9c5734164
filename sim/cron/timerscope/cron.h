/* Cron expressions and time zones. Nothing here depends on the host's own zone or locale, and both kinds of
 * object are read-only once made, so threads can share them. Times run from 1900 to the end of 2261. */
#ifndef TIMERSCOPE_CRON_H
#define TIMERSCOPE_CRON_H

#include <timerscope/types.h>

struct tms_zone;

/* Loads an IANA zone from the system's tzdata ($TZDIR, or /usr/share/zoneinfo), in any letter case. `UTC`
 * and offsets such as `+05:30` need no tzdata. An unknown name is an error that suggests the nearest. */
TMS_API struct tms_zone *tms_zone_new(const char *name, struct tms_error *error);
TMS_API void tms_zone_free(struct tms_zone *zone);

/* Wherever a zone is taken, NULL is UTC. */
TMS_API const char *tms_zone_name(const struct tms_zone *zone);

/* Returns how many seconds east of UTC the zone is at `time`. */
TMS_API int32_t tms_zone_offset_s(const struct tms_zone *zone, tms_wall time);

/* Returns the first moment after `after` at which the offset is a new one, or TMS_NEVER. */
TMS_API tms_wall tms_zone_next_change(const struct tms_zone *zone, tms_wall after);

/* Reads a date and time, such as `2027-03-14 07:30`. It is wall time in `zone` unless it carries Z or an
 * offset; one that the zone skips or repeats is refused. */
TMS_API tms_status tms_zone_parse_time(const struct tms_zone *zone, const char *text, tms_wall *time,
                                       struct tms_error *error);

/* Dialects differ on clock changes, and on how the two day fields combine. */
enum tms_dialect { TMS_DIALECT_NODE, TMS_DIALECT_VIXIE };

struct tms_cron;

/* Parses five fields, six with seconds first, or an @ macro. One that could never match is refused. */
TMS_API struct tms_cron *tms_cron_new(const char *expression, enum tms_dialect dialect,
                                      struct tms_error *error);

/* A rule as node-schedule has them. Each field is written as in an expression (so January is 1), and NULL
 * is `*`, except that `second` is then 0. All have to match, `day` and `weekday` too. */
struct tms_cron_rule {
    const char *second, *minute, *hour, *day, *month, *weekday, *year;
};

TMS_API struct tms_cron *tms_cron_new_rule(const struct tms_cron_rule *rule, struct tms_error *error);
TMS_API void tms_cron_free(struct tms_cron *cron);

/* Returns the expression, with its fields one space apart. */
TMS_API const char *tms_cron_text(const struct tms_cron *cron);

/* Returns the first occurrence strictly after `after`, or TMS_NEVER. */
TMS_API tms_wall tms_cron_next(const struct tms_cron *cron, const struct tms_zone *zone, tms_wall after);

/* Returns how many occurrences are after `after`, up to and including `until`, without visiting each. */
TMS_API uint64_t tms_cron_count(const struct tms_cron *cron, const struct tms_zone *zone, tms_wall after,
                                tms_wall until);

#endif
