/* The lists in order of (due, ticket): a 4-ary heap.
 *
 * Nothing is ever removed from the middle. An entry whose ticket is no longer its list's is stale, and is
 * dropped when it reaches the top or the heap is full; so moving an entry never has to touch its list. */
#ifndef TMS_ENGINE_QUEUE_H
#define TMS_ENGINE_QUEUE_H

#include "sim/engine/list.h"

struct tms_entry {
    tms_mono due;
    uint64_t ticket;
    uint32_t list;
};

struct tms_queue {
    struct tms_entry *entries;
    size_t count, capacity;
};

void tms_queue_fini(struct tms_queue *queue);

/* Returns false if there is no memory. */
bool tms_queue_push(struct tms_queue *queue, const struct tms_list *lists, struct tms_entry entry);

/* Gives the top entry a later place. */
void tms_queue_postpone(struct tms_queue *queue, tms_mono due, uint64_t ticket);

void tms_queue_pop(struct tms_queue *queue);

#endif
