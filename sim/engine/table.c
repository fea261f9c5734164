#include "sim/engine/table.h"

#include <stdlib.h>
#include <string.h>

enum {
    FIRST_CAPACITY = 32,
    /* A few durations get many buckets each, so that they all but never collide. */
    FEWEST_BUCKETS = 1024,
    BUCKETS_PER_LIST = 4,
    CACHE_LINE = 64,
};

static size_t bucket_count(uint32_t capacity)
{
    size_t count = (size_t)capacity * BUCKETS_PER_LIST;
    return count > FEWEST_BUCKETS ? count : FEWEST_BUCKETS;
}

static bool is_idle(const struct tms_list *list)
{
    return !list->count && !list->ticket;
}

static bool resize(struct tms_table *table, uint32_t capacity)
{
    if (capacity > 1U << TMS_LIST_INDEX_BITS)
        return false;
    struct tms_list *lists = aligned_alloc(CACHE_LINE, capacity * sizeof *lists);
    uint32_t *buckets = calloc(bucket_count(capacity), sizeof *buckets);
    if (!lists || !buckets) {
        free(lists);
        free(buckets);
        return false;
    }
    for (uint32_t index = 0; index < table->made; index++) {
        lists[index] = table->lists[index];
        if (lists[index].mask < TMS_LIST_OWN_SLOTS)
            lists[index].slots = lists[index].own_slots;
    }
    free(table->lists);
    free(table->buckets);
    table->lists = lists;
    table->buckets = buckets;
    table->capacity = capacity;
    table->shift = 64 - (unsigned)__builtin_ctzll(bucket_count(capacity));
    return true;
}

static void link_list(struct tms_table *table, uint32_t index)
{
    uint32_t *bucket = tms_table_bucket(table, table->lists[index].duration);
    table->lists[index].next = *bucket;
    *bucket = index;
}

/* A list that runs empty stays in the table, since its duration tends to come back. They are all let go
 * here, when the table is full; if that would free too little, the table grows too. */
static bool make_room(struct tms_table *table)
{
    uint32_t idle = 0;
    for (uint32_t index = 1; index < table->made; index++)
        idle += is_idle(&table->lists[index]);
    if (idle >= table->capacity / 4)
        memset(table->buckets, 0, bucket_count(table->capacity) * sizeof *table->buckets);
    else if (!resize(table, 2 * table->capacity))
        return false;
    for (uint32_t index = table->made - 1; index > 0; index--) {
        struct tms_list *list = &table->lists[index];
        if (is_idle(list)) {
            tms_list_fini(list);
            list->next = table->first_unused;
            table->first_unused = index;
        } else {
            link_list(table, index);
        }
    }
    return true;
}

bool tms_table_init(struct tms_table *table)
{
    *table = (struct tms_table){0};
    if (!resize(table, FIRST_CAPACITY))
        return false;
    tms_list_init(&table->lists[table->made++], 0);
    return true;
}

void tms_table_fini(struct tms_table *table)
{
    for (uint32_t index = 0; index < table->made; index++)
        tms_list_fini(&table->lists[index]);
    free(table->lists);
    free(table->buckets);
}

uint32_t tms_table_add(struct tms_table *table, tms_span duration)
{
    if (!table->first_unused && table->made == table->capacity && !make_room(table))
        return 0;
    uint32_t index = table->first_unused;
    if (index)
        table->first_unused = table->lists[index].next;
    else
        index = table->made++;
    tms_list_init(&table->lists[index], duration);
    link_list(table, index);
    return index;
}

size_t tms_table_memory(const struct tms_table *table)
{
    size_t bytes = table->capacity * sizeof *table->lists + bucket_count(table->capacity) * sizeof(uint32_t);
    for (uint32_t index = 0; index < table->made; index++) {
        if (table->lists[index].mask >= TMS_LIST_OWN_SLOTS)
            bytes += ((size_t)table->lists[index].mask + 1) * sizeof(struct tms_timer *);
    }
    return bytes;
}
