/* Where a loop's time went: for each cause, the stretches that it took and who was behind them. It answers
 * for any time up to now in logarithmic time, so ten thousand timers behind one block stay cheap. */
#ifndef TMS_FORMAT_LEDGER_H
#define TMS_FORMAT_LEDGER_H

#include <glib.h>

#include "tracer/format/record.h"

struct tms_account {
    GArray *stretches;
    GArray *longest; /* indices of the stretches that no later one is longer than */
    int64_t end;     /* of the last stretch */
};

struct tms_ledger {
    struct tms_account accounts[TMS_CAUSE_COUNT];
    uint32_t open; /* the causes that have stretches */
    int64_t end;   /* of the last stretch of any cause */
    size_t size;
};

void tms_ledger_init(struct tms_ledger *ledger);
void tms_ledger_fini(struct tms_ledger *ledger);

/* Books a stretch that starts no earlier than the last one of that cause ended. */
void tms_ledger_add(struct tms_ledger *ledger, enum tms_cause cause, int64_t start, int64_t end,
                    const char *culprit);

/* Returns how much of the time after `since` went to `cause`. */
tms_span tms_ledger_total(const struct tms_ledger *ledger, enum tms_cause cause, int64_t since);

/* Returns who was behind the longest stretch of that time, or NULL. */
const char *tms_ledger_culprit(const struct tms_ledger *ledger, enum tms_cause cause, int64_t since);

/* Drops the stretches that ended by `time`. */
void tms_ledger_forget(struct tms_ledger *ledger, int64_t time);

#endif
