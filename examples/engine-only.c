/* The engine alone, under a loop of your own: time goes in, and due timers come out. */
#include <stdio.h>
#include <timerscope/engine.h>

struct connection {
    struct tms_timer idle; /* first, so that a timer is its connection */
    const char *name;
};

int main(void)
{
    struct tms_engine *engine = tms_engine_new(TMS_RUNTIME_EXACT);
    struct connection chatty = {.name = "chatty"};
    struct connection silent = {.name = "silent"};
    if (!engine || tms_engine_arm(engine, &chatty.idle, 0, 30 * TMS_SECOND) ||
        tms_engine_arm(engine, &silent.idle, 0, 30 * TMS_SECOND))
        return 1;

    /* Traffic after 20 seconds pushes one timeout back. */
    tms_mono now = 20 * TMS_SECOND;
    if (tms_engine_refresh(engine, &chatty.idle, now))
        return 1;

    while ((now = tms_engine_next_due(engine, now)) != TMS_NEVER) {
        for (struct tms_timer *timer; (timer = tms_engine_take_due(engine, now));)
            printf("%s timed out at %d s\n", ((struct connection *)timer)->name, (int)(now / TMS_SECOND));
    }
    tms_engine_free(engine);
    return 0;
}
