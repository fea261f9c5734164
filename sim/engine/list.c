#include "sim/engine/list.h"

#include <stdlib.h>

enum { FIRST_ALLOCATION = 16 };

_Static_assert(sizeof(struct tms_list) <= 64, "a list fits a cache line");

void tms_list_init(struct tms_list *list, tms_span duration)
{
    *list = (struct tms_list){.duration = duration, .slots = list->own_slots, .mask = TMS_LIST_OWN_SLOTS - 1};
}

void tms_list_fini(struct tms_list *list)
{
    if (list->mask >= TMS_LIST_OWN_SLOTS)
        free(list->slots);
    tms_list_init(list, 0);
}

/* Two passes, because whether a slot is a hole cannot be predicted, and the first needs no branch on it. */
static void squeeze(struct tms_list *list)
{
    struct tms_timer **slots = list->slots;
    const uint32_t mask = list->mask;
    const uint32_t head = list->head;
    uint32_t kept = head;
    for (uint32_t at = head, tail = list->tail; at != tail; at++) {
        struct tms_timer *timer = slots[at & mask];
        slots[kept & mask] = timer;
        kept += timer != NULL;
    }
    for (uint32_t at = head; at != kept; at++)
        slots[at & mask]->slot = at;
    list->tail = kept;
}

static bool grow(struct tms_list *list)
{
    size_t capacity = list->mask < TMS_LIST_OWN_SLOTS ? FIRST_ALLOCATION : 2 * ((size_t)list->mask + 1);
    struct tms_timer **slots = capacity <= UINT32_MAX ? calloc(capacity, sizeof(struct tms_timer *)) : NULL;
    if (!slots)
        return false;
    for (uint32_t at = list->head; at != list->tail; at++)
        slots[at & (capacity - 1)] = list->slots[at & list->mask];
    if (list->mask >= TMS_LIST_OWN_SLOTS)
        free(list->slots);
    list->slots = slots;
    list->mask = (uint32_t)(capacity - 1);
    return true;
}

bool tms_list_make_room(struct tms_list *list)
{
    tms_list_first(list);
    if (!tms_list_is_full(list))
        return true;
    if (list->count > list->mask / 2 + 1)
        return grow(list);
    squeeze(list);
    return true;
}
