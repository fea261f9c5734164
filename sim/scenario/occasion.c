/* Plays the sections that happen to the loop: blocks, I/O, reloads, and changes to clocks and instances. */
#include <string.h>

#include "sim/scenario/replay/replay.h"
#include "sim/scenario/stage.h"

struct tms_occasion {
    const struct tms_happening *spec;
    struct tms_stage *stage;
    struct tms_loop *loop;
    struct tms_cue begin, end;
    bool in_progress;
    tms_span at_ns;
    int64_t count;
    struct tms_random gaps, lengths;
    GPtrArray *troupes; /* that this I/O feeds, or this outage concerns */
};

static void set_down(struct tms_occasion *occasion, bool down)
{
    for (guint i = 0; i < occasion->troupes->len; i++) {
        struct tms_troupe *troupe = occasion->troupes->pdata[i];
        tms_fleet_set_down(troupe->fleet, occasion->spec->instance, down, occasion->begin.name);
    }
}

static void on_end(struct tms_cue *cue)
{
    struct tms_occasion *occasion = cue->data;
    occasion->in_progress = false;
    if (occasion->spec->kind == TMS_PART_DOWN)
        set_down(occasion, false);
    else
        tms_loop_slew_clock(occasion->loop, 0, cue->name);
}

/* An occasion that comes again before it has ended only lasts longer. */
static void last_for(struct tms_occasion *occasion, tms_span length)
{
    tms_span end_ns = tms_time_add(occasion->at_ns, length);
    if (!occasion->in_progress || end_ns > tms_timer_due(&occasion->end.timer))
        tms_cue_set(&occasion->end, occasion->loop, end_ns);
    occasion->in_progress = true;
}

static void happen(struct tms_occasion *occasion)
{
    const struct tms_happening *spec = occasion->spec;
    struct tms_loop *loop = occasion->loop;
    tms_span length = tms_chance_draw(&spec->length, &occasion->lengths);
    switch (spec->kind) {
    case TMS_PART_RELOAD:
        tms_troupes_reload(occasion->stage, spec->group, spec->restart);
        break;
    case TMS_PART_STEP:
        tms_loop_step_clock(loop, spec->by_ns, occasion->begin.name);
        break;
    case TMS_PART_SLEW:
        tms_loop_slew_clock(loop, spec->rate_ppb, occasion->begin.name);
        if (!tms_chance_is_zero(&spec->length))
            last_for(occasion, length);
        break;
    case TMS_PART_SUSPEND: {
        /* Of one that starts inside another, only the rest counts. */
        tms_span rest = tms_time_add(occasion->at_ns, length) - tms_loop_elapsed(loop);
        if (rest > 0)
            tms_loop_suspend(loop, rest, occasion->begin.name);
        break;
    }
    case TMS_PART_DOWN:
        if (!occasion->in_progress)
            set_down(occasion, true);
        last_for(occasion, length);
        break;
    default:
        for (guint i = 0; i < occasion->troupes->len; i++)
            tms_troupe_feed(occasion->troupes->pdata[i]);
        tms_loop_work(loop, length);
    }
}

static tms_span draw_gap(struct tms_occasion *occasion)
{
    tms_span gap = tms_chance_draw(&occasion->spec->every, &occasion->gaps);
    return MAX(gap, 1);
}

static void on_begin(struct tms_cue *cue)
{
    struct tms_occasion *occasion = cue->data;
    const struct tms_happening *spec = occasion->spec;
    happen(occasion);
    if (tms_chance_is_zero(&spec->every) || ++occasion->count == spec->times)
        return;
    occasion->at_ns = tms_time_add(occasion->at_ns, draw_gap(occasion));
    if (occasion->at_ns <= spec->until_ns)
        tms_cue_set(cue, occasion->loop, occasion->at_ns);
}

/* Finds whom the occasion concerns, and returns whether a referenced timer may be waiting for it. */
static bool find_troupes(struct tms_occasion *occasion)
{
    const struct tms_happening *spec = occasion->spec;
    bool awaited = spec->kind == TMS_PART_RELOAD && spec->restart;
    bool concerns_any = spec->kind == TMS_PART_IO || spec->kind == TMS_PART_DOWN;
    for (guint i = 0; concerns_any && i < occasion->stage->scenario->timers->len; i++) {
        struct tms_troupe *troupe = &occasion->stage->troupes[i];
        if (spec->kind == TMS_PART_DOWN ? troupe->fleet != NULL
                                        : g_strcmp0(troupe->spec->on, occasion->begin.name) == 0) {
            g_ptr_array_add(occasion->troupes, troupe);
            awaited |= troupe->spec->referenced;
        }
    }
    return awaited;
}

void tms_occasions_start(struct tms_stage *stage)
{
    const GArray *happenings = stage->scenario->happenings;
    stage->occasions = g_new0(struct tms_occasion, happenings->len);
    for (guint i = 0; i < happenings->len; i++) {
        const struct tms_happening *spec = &g_array_index(happenings, struct tms_happening, i);
        const char *name = tms_writer_intern(stage->writer, tms_section_label(spec->section));
        g_autofree char *purpose = g_strconcat(spec->section->kind, " for", NULL);
        bool holds_loop = spec->kind == TMS_PART_BLOCK || spec->kind == TMS_PART_IO;
        struct tms_occasion *occasion = &stage->occasions[i];
        *occasion = (struct tms_occasion){
            .spec = spec,
            .stage = stage,
            .loop = spec->thread ? tms_replay_loop(stage->replay, (uint32_t)spec->thread) : stage->loop,
            .begin = {.callback = on_begin,
                      .data = occasion,
                      .name = name,
                      .kind = holds_loop ? TMS_CUE_IO : TMS_CUE_INSTANT},
            .end = {.callback = on_end, .data = occasion, .name = name},
            .gaps = tms_stage_stream(stage, spec->section->kind, spec->section),
            .lengths = tms_stage_stream(stage, purpose, spec->section),
            .troupes = g_ptr_array_new(),
        };
        bool awaited = find_troupes(occasion);
        occasion->begin.referenced =
            awaited && spec->kind != TMS_PART_DOWN && !tms_happening_is_endless(spec);
        occasion->end.referenced = awaited;
        occasion->at_ns = spec->at_ns >= 0                   ? spec->at_ns
                          : tms_chance_is_zero(&spec->every) ? 0
                                                             : draw_gap(occasion);
        if (occasion->at_ns <= spec->until_ns)
            tms_cue_set(&occasion->begin, occasion->loop, occasion->at_ns);
    }
}

void tms_occasions_free(struct tms_stage *stage)
{
    for (guint i = 0; i < stage->scenario->happenings->len; i++)
        g_ptr_array_unref(stage->occasions[i].troupes);
    g_free(stage->occasions);
}
