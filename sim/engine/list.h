/* The timers of one duration, in the order in which they were armed.
 *
 * A list is an array of pointers rather than a chain, so that the timers ahead can be prefetched: with a
 * million of them, waiting for memory is most of the cost. A removed timer leaves a hole, and holes are
 * squeezed out when the array is full. */
#ifndef TMS_ENGINE_LIST_H
#define TMS_ENGINE_LIST_H

#include <timerscope/engine.h>

#define TMS_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define TMS_UNLIKELY(condition) __builtin_expect(!!(condition), 0)

enum { TMS_LIST_OWN_SLOTS = 3, TMS_LIST_LOOKAHEAD = 24 };

/* One cache line, which holds a short list whole. */
struct tms_list {
    tms_span duration;
    uint64_t ticket; /* of its entry in the queue; 0 if it is not queued */
    struct tms_timer **slots;
    uint32_t head, tail; /* slots from the first to just past the last, with holes between */
    uint32_t count;
    uint32_t next; /* in its hash chain, or among the unused lists; 0 ends both */
    union {
        struct tms_timer *own_slots[TMS_LIST_OWN_SLOTS];
        uint32_t capacity; /* of `slots`, if those are allocated */
    };
};

/* Makes room at the tail of a full list. Returns false if there is no memory. */
bool tms_list_make_room(struct tms_list *list);
void tms_list_fini(struct tms_list *list);

static inline void tms_list_init(struct tms_list *list, tms_span duration)
{
    list->duration = duration;
    list->ticket = 0;
    list->slots = list->own_slots;
    list->head = list->tail = list->count = 0;
}

static inline bool tms_list_is_short(const struct tms_list *list)
{
    return list->slots == list->own_slots;
}

static inline uint32_t tms_list_capacity(const struct tms_list *list)
{
    return tms_list_is_short(list) ? TMS_LIST_OWN_SLOTS : list->capacity;
}

static inline bool tms_list_is_full(const struct tms_list *list)
{
    return list->tail == tms_list_capacity(list);
}

/* Needs room. */
static inline void tms_list_append(struct tms_list *list, struct tms_timer *timer)
{
    uint32_t tail = list->tail;
    timer->slot = tail;
    list->slots[tail] = timer;
    list->tail = tail + 1;
    list->count++;
}

static inline void tms_list_remove(struct tms_list *list, const struct tms_timer *timer)
{
    /* A store fetches its line only in its turn; a prefetch does so at once. */
    __builtin_prefetch(&list->slots[timer->slot], 1);
    list->slots[timer->slot] = NULL;
    list->count--;
}

/* Returns the oldest timer, or NULL. */
static inline struct tms_timer *tms_list_first(struct tms_list *list)
{
    if (!list->count) {
        list->head = list->tail = 0;
        return NULL;
    }
    /* Holes come at random, so the first few are passed without a branch. */
    struct tms_timer **slot = list->slots + list->head;
    slot += !*slot;
    slot += !*slot;
    while (TMS_UNLIKELY(!*slot))
        slot++;
    list->head = (uint32_t)(slot - list->slots);
    return *slot;
}

/* Removes the timer that tms_list_first returned. */
static inline void tms_list_pop(struct tms_list *list)
{
    /* Three at a time, since the head also moves over holes. */
    if (list->head + TMS_LIST_LOOKAHEAD + 2 < list->tail) {
        for (int i = 0; i < 3; i++)
            __builtin_prefetch(list->slots[list->head + TMS_LIST_LOOKAHEAD + (uint32_t)i]);
    }
    list->head++;
    list->count--;
}

/* Returns the newest timer, or NULL. */
static inline struct tms_timer *tms_list_last(struct tms_list *list)
{
    if (!list->count)
        return NULL;
    while (!list->slots[list->tail - 1])
        list->tail--;
    return list->slots[list->tail - 1];
}

#endif
