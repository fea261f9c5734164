/* An entry of the queue of lists, and a 4-ary heap of them. */
#ifndef TMS_ENGINE_HEAP_H
#define TMS_ENGINE_HEAP_H

#include <timerscope/types.h>

struct tms_entry {
    tms_mono due;
    uint64_t ticket;
    uint32_t list;
};

struct tms_entries {
    struct tms_entry *at;
    uint32_t count, capacity;
};

enum { TMS_ARITY = 4 };

static inline bool tms_entry_is_before(const struct tms_entry *a, const struct tms_entry *b)
{
    /* Dues are never negative, so this is one comparison of 128 bits, with no branch. */
    return (uint64_t)a->due < (uint64_t)b->due + (a->ticket < b->ticket);
}

/* Fills the hole at `at` with `entry`, or with those above it that come later. */
static inline void tms_heap_rise(struct tms_entries *heap, size_t at, struct tms_entry entry)
{
    while (at > 0 && tms_entry_is_before(&entry, &heap->at[(at - 1) / TMS_ARITY])) {
        heap->at[at] = heap->at[(at - 1) / TMS_ARITY];
        at = (at - 1) / TMS_ARITY;
    }
    heap->at[at] = entry;
}

/* Needs room. */
static inline void tms_heap_push(struct tms_entries *heap, struct tms_entry entry)
{
    tms_heap_rise(heap, heap->count++, entry);
}

/* Returns the earliest child of `parent`, or 0 if it has none. */
static inline size_t tms_heap_first_child(const struct tms_entries *heap, size_t parent)
{
    const struct tms_entry *at = heap->at;
    size_t first = TMS_ARITY * parent + 1;
    if (first + TMS_ARITY <= heap->count) {
        size_t left = first + tms_entry_is_before(&at[first + 1], &at[first]);
        size_t right = first + 2 + tms_entry_is_before(&at[first + 3], &at[first + 2]);
        return left + (right - left) * tms_entry_is_before(&at[right], &at[left]);
    }
    for (size_t other = first + 1; other < heap->count; other++)
        first += (other - first) * tms_entry_is_before(&at[other], &at[first]);
    return first < heap->count ? first : 0;
}

/* The hole goes all the way down before the last entry rises into it, as that mostly belongs there. */
static inline void tms_heap_pop(struct tms_entries *heap)
{
    size_t hole = 0;
    heap->count--;
    for (size_t child; (child = tms_heap_first_child(heap, hole)); hole = child)
        heap->at[hole] = heap->at[child];
    tms_heap_rise(heap, hole, heap->at[heap->count]);
}

/* Replaces the top with a later entry, which often stays there. */
static inline void tms_heap_postpone(struct tms_entries *heap, struct tms_entry entry)
{
    size_t hole = 0;
    for (size_t child;
         (child = tms_heap_first_child(heap, hole)) && tms_entry_is_before(&heap->at[child], &entry);
         hole = child)
        heap->at[hole] = heap->at[child];
    heap->at[hole] = entry;
}

#endif
