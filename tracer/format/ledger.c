#include "tracer/format/ledger.h"

struct stretch {
    int64_t start, end;
    tms_span total; /* of this stretch and all before it */
    const char *culprit;
};

static struct stretch *stretch_at(const struct tms_account *account, guint index)
{
    return &g_array_index(account->stretches, struct stretch, index);
}

static tms_span length_at(const struct tms_account *account, guint index)
{
    return stretch_at(account, index)->end - stretch_at(account, index)->start;
}

void tms_ledger_init(struct tms_ledger *ledger)
{
    *ledger = (struct tms_ledger){0};
    for (int cause = 0; cause < TMS_CAUSE_COUNT; cause++) {
        ledger->accounts[cause].stretches = g_array_new(FALSE, FALSE, sizeof(struct stretch));
        ledger->accounts[cause].longest = g_array_new(FALSE, FALSE, sizeof(guint));
    }
}

void tms_ledger_fini(struct tms_ledger *ledger)
{
    for (int cause = 0; cause < TMS_CAUSE_COUNT; cause++) {
        g_array_unref(ledger->accounts[cause].stretches);
        g_array_unref(ledger->accounts[cause].longest);
    }
}

/* Enters the stretch at `index`, which is the latest so far, among the longest. */
static void rank(struct tms_account *account, guint index)
{
    guint kept = account->longest->len;
    for (; kept > 0; kept--) {
        guint other = g_array_index(account->longest, guint, kept - 1);
        if (other != index && length_at(account, other) >= length_at(account, index))
            break;
    }
    if (account->longest->len != kept + 1)
        g_array_set_size(account->longest, kept + 1);
    g_array_index(account->longest, guint, kept) = index;
}

__attribute__((noinline)) void tms_ledger_add(struct tms_ledger *ledger, enum tms_cause cause, int64_t start,
                                              int64_t end, const char *culprit)
{
    if (end <= start)
        return;
    struct tms_account *account = &ledger->accounts[cause];
    struct stretch *last = account->stretches->len ? stretch_at(account, account->stretches->len - 1) : NULL;
    struct stretch stretch = {start, end, (last ? last->total : 0) + (end - start), culprit};
    if (last && last->end == start && last->culprit == culprit) {
        last->end = end;
        last->total = stretch.total;
    } else {
        g_array_append_val(account->stretches, stretch);
        ledger->size++;
    }
    rank(account, account->stretches->len - 1);
    account->end = end;
    ledger->end = MAX(ledger->end, end);
    ledger->open |= TMS_CAUSE_BIT(cause);
}

/* Returns the index of the first stretch that ends after `time`. That is mostly one of the last few, so the
 * search gallops back from the end. */
static guint first_after(const struct tms_account *account, int64_t time)
{
    guint high = account->stretches->len;
    guint step = 1;
    for (; step <= high && stretch_at(account, high - step)->end > time; step *= 2)
        high -= step;
    guint low = step <= high ? high - step + 1 : 0;
    while (low < high) {
        guint middle = low + (high - low) / 2;
        if (stretch_at(account, middle)->end > time)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static tms_span part_after(const struct stretch *stretch, int64_t time)
{
    return stretch->end - MAX(stretch->start, time);
}

tms_span tms_ledger_total(const struct tms_ledger *ledger, enum tms_cause cause, int64_t since)
{
    const struct tms_account *account = &ledger->accounts[cause];
    if (account->end <= since || !account->stretches->len)
        return 0;
    const struct stretch *first = stretch_at(account, first_after(account, since));
    return stretch_at(account, account->stretches->len - 1)->total - first->total + part_after(first, since);
}

const char *tms_ledger_culprit(const struct tms_ledger *ledger, enum tms_cause cause, int64_t since)
{
    const struct tms_account *account = &ledger->accounts[cause];
    if (account->end <= since || !account->stretches->len)
        return NULL;
    guint first = first_after(account, since);
    /* The first ranked stretch after `first` is the longest of all that follow it. */
    guint low = 0;
    for (guint high = account->longest->len; low < high;) {
        guint middle = low + (high - low) / 2;
        if (g_array_index(account->longest, guint, middle) > first)
            high = middle;
        else
            low = middle + 1;
    }
    if (low < account->longest->len) {
        guint later = g_array_index(account->longest, guint, low);
        if (length_at(account, later) > part_after(stretch_at(account, first), since))
            return stretch_at(account, later)->culprit;
    }
    return stretch_at(account, first)->culprit;
}

void tms_ledger_forget(struct tms_ledger *ledger, int64_t time)
{
    for (int cause = 0; cause < TMS_CAUSE_COUNT; cause++) {
        struct tms_account *account = &ledger->accounts[cause];
        guint dropped = first_after(account, time);
        if (!dropped)
            continue;
        g_array_remove_range(account->stretches, 0, dropped);
        ledger->size -= dropped;
        g_array_set_size(account->longest, 0);
        for (guint index = 0; index < account->stretches->len; index++)
            rank(account, index);
    }
}
