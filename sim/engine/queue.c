#include "sim/engine/queue.h"

#include <stdlib.h>

enum { FIRST_CAPACITY = 32, ARITY = 4 };

static inline bool is_before(const struct tms_entry *a, const struct tms_entry *b)
{
    /* Dues are never negative, so this is one comparison of 128 bits, with no branch. */
    return (uint64_t)a->due < (uint64_t)b->due + (a->ticket < b->ticket);
}

static inline void rise(struct tms_entry *entries, size_t at, struct tms_entry entry)
{
    while (at > 0 && is_before(&entry, &entries[(at - 1) / ARITY])) {
        entries[at] = entries[(at - 1) / ARITY];
        at = (at - 1) / ARITY;
    }
    entries[at] = entry;
}

/* Replaces the top. The hole goes all the way down before `entry` rises, as it mostly belongs there. */
static inline void replace_top(struct tms_queue *queue, struct tms_entry entry)
{
    struct tms_entry *entries = queue->entries;
    size_t hole = 0;
    for (size_t child = 1; child < queue->count; child = ARITY * hole + 1) {
        size_t first = child;
        if (child + ARITY <= queue->count) {
            size_t left = child + is_before(&entries[child + 1], &entries[child]);
            size_t right = child + 2 + is_before(&entries[child + 3], &entries[child + 2]);
            first = left + (right - left) * is_before(&entries[right], &entries[left]);
        } else {
            while (++child < queue->count)
                first += (child - first) * is_before(&entries[child], &entries[first]);
        }
        entries[hole] = entries[first];
        hole = first;
    }
    rise(entries, hole, entry);
}

static bool make_room(struct tms_queue *queue, const struct tms_list *lists)
{
    size_t kept = 0;
    for (size_t at = 0; at < queue->count; at++) {
        if (lists[queue->entries[at].list].ticket == queue->entries[at].ticket)
            rise(queue->entries, kept++, queue->entries[at]);
    }
    queue->count = kept;
    if (kept < queue->capacity / 2)
        return true;
    size_t capacity = queue->capacity ? 2 * queue->capacity : FIRST_CAPACITY;
    struct tms_entry *entries = realloc(queue->entries, capacity * sizeof *entries);
    if (!entries)
        return false;
    queue->entries = entries;
    queue->capacity = capacity;
    return true;
}

void tms_queue_fini(struct tms_queue *queue)
{
    free(queue->entries);
}

bool tms_queue_push(struct tms_queue *queue, const struct tms_list *lists, struct tms_entry entry)
{
    if (queue->count == queue->capacity && !make_room(queue, lists))
        return false;
    rise(queue->entries, queue->count++, entry);
    return true;
}

void tms_queue_postpone(struct tms_queue *queue, tms_mono due, uint64_t ticket)
{
    replace_top(queue, (struct tms_entry){due, ticket, queue->entries[0].list});
}

void tms_queue_pop(struct tms_queue *queue)
{
    queue->count--;
    replace_top(queue, queue->entries[queue->count]);
}
