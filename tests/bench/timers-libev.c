/* libev: a 4-ary heap in an array. A refresh is ev_timer_again, which its manual gives as the fast way. */
#include <ev.h>
#include <glib.h>

#include "tests/bench/timers.h"

static void on_timer(G_GNUC_UNUSED struct ev_loop *loop, G_GNUC_UNUSED ev_timer *timer,
                     G_GNUC_UNUSED int events)
{
    bench_fired++;
}

static struct {
    struct ev_loop *loop;
    ev_timer *timers;
} bench; // NOLINT(cppcoreguidelines-avoid-non-const-global-variables)

void bench_open(size_t count, G_GNUC_UNUSED const char *variant)
{
    bench.loop = ev_loop_new(EVBACKEND_EPOLL | EVFLAG_NOTIMERFD);
    bench.timers = g_new0(ev_timer, count);
    for (size_t i = 0; i < count; i++)
        ev_init(&bench.timers[i], on_timer);
}

void bench_turn(void)
{
    ev_run(bench.loop, EVRUN_NOWAIT);
}

void bench_arm(const uint32_t *order, size_t count, const uint32_t *delays_ms)
{
    for (size_t i = 0; i < count; i++) {
        ev_timer_set(&bench.timers[order[i]], delays_ms[order[i]] * 1e-3, 0);
        ev_timer_start(bench.loop, &bench.timers[order[i]]);
    }
}

void bench_refresh(const uint32_t *order, size_t count, const uint32_t *delays_ms)
{
    for (size_t i = 0; i < count; i++) {
        ev_timer *timer = &bench.timers[order[i]];
        timer->repeat = delays_ms[order[i]] * 1e-3;
        ev_timer_again(bench.loop, timer);
        timer->repeat = 0;
    }
}

void bench_cancel(const uint32_t *order, size_t count)
{
    for (size_t i = 0; i < count; i++)
        ev_timer_stop(bench.loop, &bench.timers[order[i]]);
}
