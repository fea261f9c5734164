/* The lists of an engine, found by duration. A list is known by its index, which never changes. */
#ifndef TMS_ENGINE_TABLE_H
#define TMS_ENGINE_TABLE_H

#include "sim/engine/list.h"

/* An index fits beside a timer's flags. Index 0 is the immediates, and is not found by duration. */
enum { TMS_LIST_INDEX_BITS = 24, TMS_IMMEDIATES = 0, TMS_KEPT_CAPACITY = 64 };

struct tms_table {
    struct tms_list *lists;
    uint32_t *buckets;
    unsigned shift;
    uint32_t capacity;
    uint32_t first_unused;
};

bool tms_table_init(struct tms_table *table);
void tms_table_fini(struct tms_table *table);
size_t tms_table_memory(const struct tms_table *table);

/* Makes some list unused. It may move every list, and forget those that are empty and not queued. */
bool tms_table_make_room(struct tms_table *table);

static inline uint32_t *tms_table_bucket(const struct tms_table *table, tms_span duration)
{
    /* This, and a million times this, are both the golden ratio's fraction of 2^64. So durations that step by
     * nanoseconds, and those that step by milliseconds, spread evenly. */
    return &table->buckets[(uint64_t)duration * UINT64_C(0x9e37738148d7730d) >> table->shift];
}

/* Returns the index of the list for `duration`, or 0. */
static inline uint32_t tms_table_find(const struct tms_table *table, tms_span duration)
{
    uint32_t index = *tms_table_bucket(table, duration);
    while (index && TMS_UNLIKELY(table->lists[index].duration != duration))
        index = table->lists[index].next;
    return index;
}

/* Adds an empty list and returns its index, or 0 if there is no memory. It may do as tms_table_make_room. */
static inline uint32_t tms_table_add(struct tms_table *table, tms_span duration)
{
    if (TMS_UNLIKELY(!table->first_unused) && !tms_table_make_room(table))
        return 0;
    uint32_t index = table->first_unused;
    struct tms_list *list = &table->lists[index];
    uint32_t *bucket = tms_table_bucket(table, duration);
    table->first_unused = list->next;
    __builtin_prefetch(&table->lists[table->first_unused]);
    tms_list_init(list, duration);
    list->next = *bucket;
    *bucket = index;
    return index;
}

/* Takes a list that is empty and not queued. One that has grown long is kept until the table is full, since
 * its duration tends to come back. */
static inline void tms_table_release(struct tms_table *table, uint32_t index)
{
    struct tms_list *list = &table->lists[index];
    if (tms_list_capacity(list) >= TMS_KEPT_CAPACITY)
        return;
    uint32_t *link = tms_table_bucket(table, list->duration);
    while (*link != index)
        link = &table->lists[*link].next;
    *link = list->next;
    if (!tms_list_is_short(list))
        tms_list_fini(list);
    list->next = table->first_unused;
    table->first_unused = index;
}

#endif
