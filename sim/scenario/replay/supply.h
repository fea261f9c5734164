/* Reads a recording a little ahead of its replay, and finds what started each run: the callback of an earlier
 * one, which a what-if may move, or something outside the timers, which stays at its time. */
#ifndef TMS_REPLAY_SUPPLY_H
#define TMS_REPLAY_SUPPLY_H

#include "sim/scenario/replay/facts.h"

/* Code that runs within this of a callback's end is taken to follow from it, as a promise's does. */
#define TMS_AFTERMATH_NS (250 * TMS_US)

struct tms_run {
    struct tms_fact fact;
    struct tms_run *next;                  /* of the same interval */
    struct tms_run *children, *last_child; /* that it started, in that order */
    struct tms_run *sibling;
    /* The supply's own. */
    struct tms_run *later;
    bool played, forgotten;
};

struct tms_supply_options {
    const struct tms_survey *survey;
    const bool *wanted; /* by series, as many as the survey has */
    /* Called for a run that no other started, before the horizon passes that time. */
    void (*start)(void *data, struct tms_run *run);
    void *data;
};

struct tms_supply;

struct tms_supply *tms_supply_new(const struct tms_supply_options *options, struct tms_error *error);
void tms_supply_free(struct tms_supply *supply);

/* Reads on until every run that was asked for up to `time_ns` has its place. Returns the horizon, which is
 * the first time for which that may not hold; TMS_NEVER at the end. */
tms_span tms_supply_reach(struct tms_supply *supply, tms_span time_ns);

/* Gives back a run whose children have been started. */
void tms_supply_return(struct tms_supply *supply, struct tms_run *run);

#endif
