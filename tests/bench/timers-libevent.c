/* libevent: a binary heap, or with "common", its queues for common timeouts. */
#include <event2/event.h>
#include <event2/event_struct.h>
#include <glib.h>
#include <stdbool.h>

#include "tests/bench/timers.h"

enum { MOST_SECONDS = 120 };

static void on_timer(G_GNUC_UNUSED evutil_socket_t fd, G_GNUC_UNUSED short events, G_GNUC_UNUSED void *data)
{
    bench_fired++;
}

static struct {
    struct event_base *base;
    struct event *timers;
    bool common;
    const struct timeval *queues[MOST_SECONDS + 1];
} bench; // NOLINT(cppcoreguidelines-avoid-non-const-global-variables)

void bench_open(size_t count, const char *variant)
{
    struct event_config *config = event_config_new();
    event_config_set_flag(config, EVENT_BASE_FLAG_NOLOCK);
    bench.base = event_base_new_with_config(config);
    bench.timers = g_new0(struct event, count);
    bench.common = g_str_equal(variant, "common");
    for (size_t i = 0; i < count; i++)
        evtimer_assign(&bench.timers[i], bench.base, on_timer, NULL);
}

void bench_turn(void)
{
    event_base_loop(bench.base, EVLOOP_NONBLOCK);
}

void bench_arm(const uint32_t *order, size_t count, const uint32_t *delays_ms)
{
    for (size_t i = 0; i < count; i++) {
        uint32_t seconds = delays_ms[order[i]] / 1000;
        struct timeval delay = {seconds, (suseconds_t)(delays_ms[order[i]] % 1000) * 1000};
        if (bench.common && !bench.queues[seconds])
            bench.queues[seconds] = event_base_init_common_timeout(bench.base, &delay);
        event_add(&bench.timers[order[i]], bench.common ? bench.queues[seconds] : &delay);
    }
}

void bench_refresh(const uint32_t *order, size_t count, const uint32_t *delays_ms)
{
    bench_arm(order, count, delays_ms);
}

void bench_cancel(const uint32_t *order, size_t count)
{
    for (size_t i = 0; i < count; i++)
        event_del(&bench.timers[order[i]]);
}
