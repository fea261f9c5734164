/* The lists of an engine, found by duration. A list is known by its index, which never changes. */
#ifndef TMS_ENGINE_TABLE_H
#define TMS_ENGINE_TABLE_H

#include "sim/engine/list.h"

/* An index fits beside a timer's flags. Index 0 is the immediates, and is not found by duration. */
enum { TMS_LIST_INDEX_BITS = 24, TMS_IMMEDIATES = 0 };

struct tms_table {
    struct tms_list *lists;
    uint32_t *buckets;
    unsigned shift;
    uint32_t capacity;
    uint32_t made; /* lists below this have been initialised */
    uint32_t first_unused;
};

bool tms_table_init(struct tms_table *table);
void tms_table_fini(struct tms_table *table);

/* Adds an empty list and returns its index, or 0 if there is no memory. It may move every list, and
 * forget those that are empty and not queued. */
uint32_t tms_table_add(struct tms_table *table, tms_span duration);

size_t tms_table_memory(const struct tms_table *table);

static inline uint32_t *tms_table_bucket(const struct tms_table *table, tms_span duration)
{
    uint64_t mixed = (uint64_t)duration * UINT64_C(0x9e3779b97f4a7c15);
    return &table->buckets[(mixed ^ mixed >> 32) * UINT64_C(0xd6e8feb86659fd93) >> table->shift];
}

/* Returns the index of the list for `duration`, or 0. */
static inline uint32_t tms_table_find(const struct tms_table *table, tms_span duration)
{
    uint32_t index = *tms_table_bucket(table, duration);
    while (index && TMS_UNLIKELY(table->lists[index].duration != duration))
        index = table->lists[index].next;
    return index;
}

#endif
