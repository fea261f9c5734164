/* One timer library under the benchmark. Each is a program of its own, since libev and libevent export the
 * same names. The clock and epoll are stubbed for all of them, so only the data structure is measured. */
#ifndef TMS_BENCH_TIMERS_H
#define TMS_BENCH_TIMERS_H

#include <stddef.h>
#include <stdint.h>

// NOLINTBEGIN(cppcoreguidelines-avoid-non-const-global-variables): the stubbed clock, and what callbacks
// count
extern int64_t bench_now_ms;
extern size_t bench_fired;
// NOLINTEND(cppcoreguidelines-avoid-non-const-global-variables)

/* Makes `count` idle timers. `variant` picks among a library's ways of keeping them. */
void bench_open(size_t count, const char *variant);

/* Tells the library that the clock has moved, and runs the callbacks of the timers that are due. */
void bench_turn(void);

/* Each does its call on the timers `order[0..count)`; `delays_ms` is by timer. */
void bench_arm(const uint32_t *order, size_t count, const uint32_t *delays_ms);
void bench_refresh(const uint32_t *order, size_t count, const uint32_t *delays_ms);
void bench_cancel(const uint32_t *order, size_t count);

#endif
