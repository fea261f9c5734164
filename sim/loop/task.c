/* Tasks: starting and stopping them, and running those that are due. */
#include "sim/loop/state.h"

void tms_task_init(struct tms_task *task, struct tms_loop *loop, const char *name, tms_callback *callback,
                   void *data)
{
    *task = (struct tms_task){.callback = callback,
                              .data = data,
                              .loop = loop,
                              .name = tms_intern(loop, name ? name : "(unnamed)"),
                              .series = TMS_NO_SERIES,
                              .id = ++loop->task_count};
}

void tms_task_declare(struct tms_task *task, enum tms_kind kind, tms_span period, enum tms_repeat repeat)
{
    bool repeats = kind == TMS_KIND_INTERVAL;
    bool same = task->series != TMS_NO_SERIES && repeats == (task->kind == TMS_KIND_INTERVAL) &&
                (!repeats || (period == task->asked_ns && repeat == task->repeat));
    task->kind = (uint8_t)kind;
    task->repeat = (uint8_t)repeat;
    task->asked_ns = period;
    if (same || task->is_job || !task->loop->writer)
        return;
    struct tms_series series = {
        .name = task->name, .kind = kind, .repeat = repeat, .period_ns = repeats ? period : 0};
    task->series = tms_series_for(task->loop, &series);
}

/* Keeps the loop's one wake-up no later than a timer that has just been put in a list. */
static inline void schedule(struct tms_loop *loop, struct tms_task *task, tms_mono now, bool refreshed)
{
    tms_mono due = tms_runtime_time(loop, tms_timer_due(&task->timer));
    task->suspended_ns = loop->suspended_ns;
    loop->cached = now;
    if (due < loop->next_due)
        loop->next_due = loop->wake_at = due;
    if (tms_narrates(loop))
        tms_narrate_start(loop, task, refreshed);
}

static void forget_run(struct tms_task *task)
{
    if (task->loop->repeating == task)
        task->loop->repeating = NULL;
}

/* A clamped timer is due when the runtime made it due; the trace flags it, and does not call it early. */
static void describe(struct tms_task *task, enum tms_kind kind, tms_span asked, enum tms_repeat repeat)
{
    bool clamped = asked > TMS_WAIT_MAX && tms_timer_delay(&task->timer) < TMS_WAIT_MAX;
    bool no_period = kind == TMS_KIND_INTERVAL && asked <= 0;
    tms_task_declare(task, kind, clamped || no_period ? tms_timer_delay(&task->timer) : MAX(asked, 0),
                     repeat);
    if (clamped)
        tms_note_mark(task->loop, task->series, TMS_MARK_CLAMPED);
    forget_run(task);
}

void tms_task_after(struct tms_task *task, tms_span delay)
{
    struct tms_loop *loop = task->loop;
    tms_mono now = tms_now(loop);
    /* With no delay at all, a timeout that arms itself would never let the phase end. */
    tms_need(tms_engine_arm(loop->engine, &task->timer, now, MAX(delay, loop->phase == TMS_PHASE_TIMERS)));
    describe(task, TMS_KIND_TIMEOUT, delay, TMS_FROM_START);
    schedule(loop, task, now, false);
}

static void start_grid(struct tms_task *task, tms_mono now)
{
    task->ideal_ns = tms_time_add(tms_elapsed_at(task->loop, now), task->asked_ns);
    task->has_run = false;
}

void tms_task_every(struct tms_task *task, tms_span period, enum tms_repeat repeat)
{
    struct tms_loop *loop = task->loop;
    tms_mono now = tms_now(loop);
    tms_need(tms_engine_arm_interval(loop->engine, &task->timer, now, period, repeat));
    describe(task, TMS_KIND_INTERVAL, period, repeat);
    start_grid(task, now);
    schedule(loop, task, now, false);
}

void tms_task_immediate(struct tms_task *task)
{
    struct tms_loop *loop = task->loop;
    tms_need(tms_engine_arm_immediate(loop->engine, &task->timer, tms_now(loop)));
    describe(task, TMS_KIND_IMMEDIATE, 0, TMS_FROM_START);
    task->suspended_ns = loop->suspended_ns;
    if (tms_narrates(loop))
        tms_narrate_start(loop, task, false);
}

void tms_task_no_sooner_than(struct tms_task *task, tms_mono time)
{
    struct tms_loop *loop = task->loop;
    tms_mono now = tms_now(loop);
    if (time <= now) {
        tms_task_immediate(task);
        return;
    }
    tms_task_after(task, loop->exact ? time - now
                                     : tms_runtime_time(loop, tms_time_add(time, TMS_MS - 1)) -
                                           tms_runtime_time(loop, now));
    task->asked_ns = time - now;
}

void tms_task_enroll(struct tms_task *task, tms_span delay)
{
    tms_engine_enroll(task->loop->engine, &task->timer, delay);
    describe(task, TMS_KIND_TIMEOUT, delay, TMS_FROM_START);
}

void tms_task_refresh(struct tms_task *task)
{
    struct tms_loop *loop = task->loop;
    tms_mono now = tms_now(loop);
    if (task->kind == TMS_KIND_TIMEOUT && !tms_timer_delay(&task->timer) && loop->phase == TMS_PHASE_TIMERS)
        now++;
    tms_need(tms_engine_refresh(loop->engine, &task->timer, now));
    if (task->kind == TMS_KIND_IMMEDIATE || !tms_timer_is_pending(&task->timer))
        return;
    /* Inside its own callback, a refresh does not move an interval that counts from its start or end. */
    if (task->kind == TMS_KIND_INTERVAL && (loop->repeating != task || task->repeat == TMS_ON_GRID))
        start_grid(task, now);
    schedule(loop, task, now, true);
}

void tms_task_cancel(struct tms_task *task)
{
    bool told = tms_narrates(task->loop) && tms_task_is_pending(task);
    tms_engine_cancel(task->loop->engine, &task->timer);
    forget_run(task);
    if (told)
        tms_narrate_cancel(task->loop, task);
}

void tms_task_set_ref(struct tms_task *task, bool referenced)
{
    tms_engine_set_ref(task->loop->engine, &task->timer, referenced);
}

void tms_task_set_overflow(struct tms_task *task, enum tms_overflow overflow)
{
    tms_timer_set_overflow(&task->timer, overflow);
}

bool tms_task_is_pending(const struct tms_task *task)
{
    return tms_timer_is_pending(&task->timer) || task->loop->repeating == task;
}

/* Fills in all of a firing but its work. It comes before the callback, which may free the task. */
static inline void observe(struct tms_loop *loop, struct tms_task *task, struct tms_firing *firing)
{
    tms_span fired_ns = tms_elapsed_at(loop, loop->now);
    firing->series = task->series;
    firing->timer = task->id;
    firing->fired_ns = fired_ns;
    bool punctual = tms_timer_due(&task->timer) == loop->now &&
                    task->asked_ns == tms_timer_delay(&task->timer) &&
                    task->suspended_ns == loop->suspended_ns && loop->ledger.end <= loop->now - TMS_MS;
    if (!punctual)
        tms_explain_task(loop, task, firing);
    if (task->kind != TMS_KIND_INTERVAL) {
        firing->has = TMS_HAS_WORK | TMS_HAS_WAIT;
        firing->wait_ns = task->asked_ns;
        firing->drift_ns = firing->jitter_ns = 0;
        return;
    }
    firing->has = TMS_HAS_WORK | TMS_HAS_DRIFT | (task->has_run ? TMS_HAS_JITTER : 0);
    firing->wait_ns = 0;
    firing->drift_ns = fired_ns - task->ideal_ns;
    firing->jitter_ns = task->has_run ? fired_ns - task->last_run_ns - task->asked_ns : 0;
    task->ideal_ns = tms_time_add(task->ideal_ns, task->asked_ns);
    task->last_run_ns = fired_ns;
    task->has_run = true;
}

static void note_missed(struct tms_loop *loop, struct tms_task *task, const struct tms_firing *firing,
                        uint64_t missed)
{
    tms_span span_ns = (tms_span)missed * task->asked_ns;
    task->ideal_ns = tms_time_add(task->ideal_ns, span_ns);
    tms_note(loop, (struct tms_event){.kind = TMS_EVENT_MISSED,
                                      .series = firing->series,
                                      .code = tms_firing_cause(firing),
                                      .timer = firing->timer,
                                      .at_ns = tms_firing_due(firing) + task->asked_ns,
                                      .span_ns = span_ns - task->asked_ns,
                                      .value = (int64_t)missed,
                                      .text = firing->culprit});
}

/* `firing` is reused from task to task, so that one that is on time does not pay for clearing its causes. */
static inline void run_task(struct tms_loop *loop, struct tms_task *task, struct tms_firing *firing)
{
    tms_hold(loop, task->name);
    const tms_mono started = loop->now;
    const tms_span suspended_ns = loop->suspended_ns;
    const bool announced = loop->announcer.state == TMS_ANNOUNCER_ON && !task->is_job;
    const bool recorded = (loop->writer || announced) && !task->is_job;
    if (recorded)
        observe(loop, task, firing);
    if (G_UNLIKELY(announced))
        tms_announce_firing(loop, task, firing);
    loop->repeating = task->kind == TMS_KIND_INTERVAL ? task : NULL;
    if (loop->repeating)
        loop->cached = started;
    task->runs++;
    if (tms_narrates(loop))
        tms_narrate_run(loop, task, recorded ? firing : NULL);

    tms_status status = task->callback(task);

    tms_hold(loop, NULL);
    if (G_UNLIKELY(announced))
        tms_announce_end(&loop->announcer);
    if (recorded && loop->writer) {
        firing->work_ns = loop->now - started;
        tms_writer_add_firing(loop->writer, firing);
        if (G_UNLIKELY(status))
            tms_note_mark(loop, firing->series, TMS_MARK_FAILED);
    }
    uint64_t missed;
    tms_need(tms_engine_finish(loop->engine, started, loop->now, &missed));
    if (loop->repeating) {
        loop->repeating = NULL;
        bool from_end = task->repeat == TMS_FROM_END;
        task->suspended_ns = from_end ? loop->suspended_ns : suspended_ns;
        if (from_end)
            loop->cached = loop->now;
        if (G_UNLIKELY(missed) && recorded)
            note_missed(loop, task, firing, missed);
        if (tms_narrates(loop))
            tms_narrate_repeat(loop, task, missed);
    }
    while (firing->blamed)
        firing->cause_ns[tms_mask_take(&firing->blamed)] = 0;
    firing->late_ns = 0;
    firing->culprit = NULL;
    loop->until_tick--;
}

static struct tms_firing blank_firing(const struct tms_loop *loop)
{
    return (struct tms_firing){.observed = loop->observed, .pid = loop->pid, .tid = loop->tid};
}

/* A delay before the first task of a phase is the phase starting late, so it is no stall. */
__attribute__((noinline)) static tms_span delay_run(struct tms_loop *loop, struct tms_task *task, bool first)
{
    tms_mono due = tms_timer_due(&task->timer);
    bool just_polled = first && loop->polled == loop->now;
    tms_span lag_ns = loop->machine.delay_run(
        task, MAX(task->kind == TMS_KIND_IMMEDIATE ? due : tms_runtime_time(loop, due), loop->ledger.end));
    if (just_polled) {
        loop->polled = loop->now;
        loop->polled_ns = tms_elapsed_at(loop, loop->now);
    }
    return lag_ns;
}

/* Everything on the way from one timer to the next is inlined here: this is where a simulation spends its
 * time. */
__attribute__((flatten)) void tms_run_timers(struct tms_loop *loop)
{
    tms_mono now = tms_now(loop);
    if (now < loop->wake_at || now == TMS_NEVER)
        return;
    struct tms_firing firing = blank_firing(loop);
    loop->cached = now;
    loop->next_due = loop->wake_at = TMS_NEVER;
    loop->phase = TMS_PHASE_TIMERS;
    bool first = true;
    for (struct tms_timer *timer; (timer = tms_engine_take_due(loop->engine, now)); first = false) {
        if (G_UNLIKELY(loop->machine.delay_run)) {
            tms_span lag_ns = delay_run(loop, (struct tms_task *)timer, first);
            if (first)
                now = loop->cached = MAX(now, loop->now - lag_ns);
        }
        run_task(loop, (struct tms_task *)timer, &firing);
        if (G_UNLIKELY(tms_elapsed_at(loop, loop->now) > loop->end_ns))
            break;
    }
    loop->phase = TMS_PHASE_SCRIPT;

    tms_mono next = tms_engine_next_due(loop->engine, loop->now);
    if (next == TMS_NEVER)
        return;
    /* Node asks libuv for at least a millisecond, by a clock that may be stale. A recorded delay has that in
     * it. */
    loop->next_due = next;
    loop->wake_at = loop->exact || loop->machine.delay_run
                        ? next
                        : MAX(next, tms_time_add(tms_runtime_time(loop, loop->cached), TMS_MS));
}

void tms_run_immediates(struct tms_loop *loop)
{
    struct tms_timer *timer = tms_engine_take_immediate(loop->engine);
    if (!timer)
        return;
    struct tms_firing firing = blank_firing(loop);
    loop->phase = TMS_PHASE_IMMEDIATES;
    for (; timer; timer = tms_engine_take_immediate(loop->engine)) {
        if (loop->machine.delay_run)
            delay_run(loop, (struct tms_task *)timer, false);
        run_task(loop, (struct tms_task *)timer, &firing);
    }
}
