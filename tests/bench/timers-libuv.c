/* libuv: a binary heap of linked nodes. */
#include <glib.h>
#include <uv.h>

#include "tests/bench/timers.h"

static void on_timer(G_GNUC_UNUSED uv_timer_t *timer)
{
    bench_fired++;
}

static struct {
    uv_loop_t loop;
    uv_timer_t *timers;
} bench; // NOLINT(cppcoreguidelines-avoid-non-const-global-variables)

void bench_open(size_t count, G_GNUC_UNUSED const char *variant)
{
    uv_loop_init(&bench.loop);
    bench.timers = g_new0(uv_timer_t, count);
    for (size_t i = 0; i < count; i++)
        uv_timer_init(&bench.loop, &bench.timers[i]);
}

void bench_turn(void)
{
    uv_run(&bench.loop, UV_RUN_NOWAIT);
}

void bench_arm(const uint32_t *order, size_t count, const uint32_t *delays_ms)
{
    for (size_t i = 0; i < count; i++)
        uv_timer_start(&bench.timers[order[i]], on_timer, delays_ms[order[i]], 0);
}

void bench_refresh(const uint32_t *order, size_t count, const uint32_t *delays_ms)
{
    bench_arm(order, count, delays_ms);
}

void bench_cancel(const uint32_t *order, size_t count)
{
    for (size_t i = 0; i < count; i++)
        uv_timer_stop(&bench.timers[order[i]]);
}
