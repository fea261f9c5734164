/* The timers of one duration, in the order in which they were armed.
 *
 * A list is a ring of pointers rather than a chain, so that the timers ahead can be prefetched: with a
 * million of them, waiting for memory is most of the cost. A removed timer leaves a hole, and holes are
 * squeezed out when the ring is full. */
#ifndef TMS_ENGINE_LIST_H
#define TMS_ENGINE_LIST_H

#include <timerscope/engine.h>

#define TMS_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define TMS_UNLIKELY(condition) __builtin_expect(!!(condition), 0)

enum { TMS_LIST_OWN_SLOTS = 2, TMS_LIST_LOOKAHEAD = 12 };

/* One cache line. */
struct tms_list {
    tms_span duration;
    uint64_t ticket; /* of its entry in the queue; 0 if it is not queued */
    struct tms_timer **slots;
    uint32_t head, tail; /* they only count up; `& mask` gives the slot */
    uint32_t mask;
    uint32_t count;
    uint32_t next; /* in its hash chain, or among the unused lists; 0 ends both */
    uint32_t unused;
    struct tms_timer *own_slots[TMS_LIST_OWN_SLOTS];
};

void tms_list_init(struct tms_list *list, tms_span duration);
void tms_list_fini(struct tms_list *list);

/* Frees at least one slot of a full ring. Returns false if there is no memory. */
bool tms_list_make_room(struct tms_list *list);

static inline bool tms_list_is_full(const struct tms_list *list)
{
    return list->tail - list->head > list->mask;
}

/* Needs a free slot. */
static inline void tms_list_append(struct tms_list *list, struct tms_timer *timer)
{
    uint32_t tail = list->tail;
    timer->slot = tail;
    list->slots[tail & list->mask] = timer;
    list->tail = tail + 1;
    list->count++;
}

static inline void tms_list_remove(struct tms_list *list, const struct tms_timer *timer)
{
    list->slots[timer->slot & list->mask] = NULL;
    list->count--;
}

/* Returns the oldest timer, or NULL. */
static inline struct tms_timer *tms_list_first(struct tms_list *list)
{
    if (!list->count) {
        list->head = list->tail;
        return NULL;
    }
    struct tms_timer *timer;
    while (TMS_UNLIKELY(!(timer = list->slots[list->head & list->mask])))
        __builtin_prefetch(list->slots[(list->head++ + TMS_LIST_LOOKAHEAD) & list->mask]);
    return timer;
}

/* Removes the timer that tms_list_first returned. */
static inline void tms_list_pop(struct tms_list *list)
{
    /* Beyond the tail this is a stale pointer, which a prefetch does not mind. */
    __builtin_prefetch(list->slots[(list->head++ + TMS_LIST_LOOKAHEAD) & list->mask]);
    list->count--;
}

/* Returns the newest timer, or NULL. */
static inline struct tms_timer *tms_list_last(struct tms_list *list)
{
    if (!list->count)
        return NULL;
    while (!list->slots[(list->tail - 1) & list->mask])
        list->tail--;
    return list->slots[(list->tail - 1) & list->mask];
}

#endif
