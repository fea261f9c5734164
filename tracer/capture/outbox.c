#include "tracer/capture/outbox.h"

#define HOLD_NS (20 * TMS_MS)

/* A callback that outlasts either limit is written without its work. */
#define UNFINISHED_HOLD_NS (30 * TMS_SECOND)
enum { MOST_LETTERS = 30000 };

void tms_outbox_fini(struct tms_outbox *outbox)
{
    while (outbox->letters.head)
        tms_outbox_withdraw(outbox, outbox->letters.head->data);
    for (GList *link; (link = g_queue_pop_head_link(&outbox->spare));)
        g_free(link->data);
}

static struct tms_letter *add(struct tms_outbox *outbox, tms_span at_ns)
{
    GList *spare = g_queue_pop_head_link(&outbox->spare);
    struct tms_letter *letter = spare ? spare->data : g_new(struct tms_letter, 1);
    letter->link = (GList){.data = letter};
    letter->at_ns = at_ns;
    letter->owner = NULL;
    letter->unfinished = false;
    GList *before = outbox->letters.tail;
    while (before && ((struct tms_letter *)before->data)->at_ns > at_ns)
        before = before->prev;
    g_queue_insert_after_link(&outbox->letters, before, &letter->link);
    return letter;
}

void tms_outbox_add_firing(struct tms_outbox *outbox, const struct tms_firing *firing,
                           struct tms_letter **owner)
{
    struct tms_letter *letter = add(outbox, firing->fired_ns);
    letter->is_event = false;
    letter->firing = *firing;
    if (!owner)
        return;
    tms_letter_disown(*owner);
    letter->owner = owner;
    *owner = letter;
}

void tms_outbox_add_event(struct tms_outbox *outbox, const struct tms_event *event, tms_span known_at_ns)
{
    struct tms_letter *letter = add(outbox, known_at_ns);
    letter->is_event = true;
    letter->event = *event;
}

void tms_letter_disown(struct tms_letter *letter)
{
    if (!letter || !letter->owner)
        return;
    *letter->owner = NULL;
    letter->owner = NULL;
    letter->unfinished = false;
}

void tms_outbox_withdraw(struct tms_outbox *outbox, struct tms_letter *letter)
{
    if (!letter)
        return;
    tms_letter_disown(letter);
    g_queue_unlink(&outbox->letters, &letter->link);
    g_queue_push_head_link(&outbox->spare, &letter->link);
}

void tms_outbox_send(struct tms_outbox *outbox, tms_span now_ns)
{
    for (struct tms_letter *letter; (letter = g_queue_peek_head(&outbox->letters));) {
        tms_span hold_ns = letter->unfinished ? UNFINISHED_HOLD_NS : HOLD_NS;
        if (letter->at_ns > tms_time_sub(now_ns, hold_ns) && outbox->letters.length <= MOST_LETTERS)
            return;
        if (letter->is_event)
            tms_writer_add_event(outbox->writer, &letter->event);
        else
            tms_writer_add_firing(outbox->writer, &letter->firing);
        tms_outbox_withdraw(outbox, letter);
    }
}
