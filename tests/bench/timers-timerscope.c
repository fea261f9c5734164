/* The engine, through the shared library, with a callback for each timer as the others have. */
#include <glib.h>
#include <timerscope/engine.h>

#include "tests/bench/timers.h"

struct timer {
    struct tms_timer timer;
    void (*callback)(struct timer *timer);
};

static void on_timer(G_GNUC_UNUSED struct timer *timer)
{
    bench_fired++;
}

static struct {
    struct tms_engine *engine;
    struct timer *timers;
    tms_mono now;
} bench; // NOLINT(cppcoreguidelines-avoid-non-const-global-variables)

void bench_open(size_t count, const char *variant)
{
    bench.engine = tms_engine_new(g_str_equal(variant, "exact") ? TMS_RUNTIME_EXACT : TMS_RUNTIME_NODE);
    bench.timers = g_new0(struct timer, count);
    for (size_t i = 0; i < count; i++)
        bench.timers[i].callback = on_timer;
}

void bench_turn(void)
{
    bench.now = bench_now_ms * TMS_MS;
    for (struct timer *timer; (timer = (struct timer *)tms_engine_take_due(bench.engine, bench.now));)
        timer->callback(timer);
    tms_engine_next_due(bench.engine, bench.now);
}

void bench_arm(const uint32_t *order, size_t count, const uint32_t *delays_ms)
{
    for (size_t i = 0; i < count; i++)
        tms_engine_arm(bench.engine, &bench.timers[order[i]].timer, bench.now, delays_ms[order[i]] * TMS_MS);
}

void bench_refresh(const uint32_t *order, size_t count, G_GNUC_UNUSED const uint32_t *delays_ms)
{
    for (size_t i = 0; i < count; i++)
        tms_engine_refresh(bench.engine, &bench.timers[order[i]].timer, bench.now);
}

void bench_cancel(const uint32_t *order, size_t count)
{
    for (size_t i = 0; i < count; i++)
        tms_engine_cancel(bench.engine, &bench.timers[order[i]].timer);
}
