/* Records on their way to the writer. They wait here briefly, in order of time, because a wake can turn out
 * to go on, or to have served a named timer, and because a callback's work is known only at its end. */
#ifndef TMS_CAPTURE_OUTBOX_H
#define TMS_CAPTURE_OUTBOX_H

#include "tracer/format/writer.h"

struct tms_letter {
    GList link;
    tms_span at_ns;
    struct tms_letter **owner; /* if set, what points to this letter; cleared when the letter goes */
    bool unfinished;           /* it keeps later letters waiting, within limits */
    bool is_event;
    union {
        struct tms_firing firing;
        struct tms_event event;
    };
};

struct tms_outbox {
    struct tms_writer *writer;
    GQueue letters, spare;
};

void tms_outbox_fini(struct tms_outbox *outbox);

/* If `owner` is not NULL it points to the letter until that is written or withdrawn, or takes another. */
void tms_outbox_add_firing(struct tms_outbox *outbox, const struct tms_firing *firing,
                           struct tms_letter **owner);
void tms_outbox_add_event(struct tms_outbox *outbox, const struct tms_event *event, tms_span known_at_ns);

/* Both take NULL. */
void tms_outbox_withdraw(struct tms_outbox *outbox, struct tms_letter *letter);
void tms_letter_disown(struct tms_letter *letter);

/* Writes the letters that are old enough at `now_ns`. */
void tms_outbox_send(struct tms_outbox *outbox, tms_span now_ns);

#endif
