/* Cues: things that a script makes happen at set times. They wait in engines of their own. */
#include "sim/loop/state.h"

static void update(struct tms_agenda *agenda)
{
    /* With no limit on the wait, the engine gives the true time of the next cue. */
    agenda->next_ns = tms_engine_next_due(agenda->engine, TMS_NEVER);
}

void tms_cue_set(struct tms_cue *cue, struct tms_loop *loop, tms_span at_ns)
{
    struct tms_agenda *agenda = &loop->agendas[cue->kind];
    tms_engine_set_ref(agenda->engine, &cue->timer, cue->referenced);
    tms_need(tms_engine_arm(agenda->engine, &cue->timer, 0, at_ns));
    update(agenda);
}

void tms_cue_cancel(struct tms_cue *cue, struct tms_loop *loop)
{
    tms_engine_cancel(loop->agendas[cue->kind].engine, &cue->timer);
    update(&loop->agendas[cue->kind]);
}

bool tms_cues_run(struct tms_loop *loop, enum tms_cue_kind kind)
{
    struct tms_agenda *agenda = &loop->agendas[kind];
    const tms_span until_ns = MIN(tms_elapsed_at(loop, loop->now), MIN(loop->end_ns, TMS_NEVER - 1));
    bool any = agenda->next_ns <= until_ns;
    while (agenda->next_ns <= until_ns && !loop->stopping) {
        struct tms_cue *cue = (struct tms_cue *)tms_engine_take_due(agenda->engine, until_ns);
        update(agenda);
        if (kind == TMS_CUE_IO)
            tms_hold(loop, cue->name);
        if (kind == TMS_CUE_IO && tms_narrates(loop))
            tms_narrate(loop, TMS_NO_SERIES, "%s takes the loop. No timer can run until it returns.",
                        cue->name);
        cue->callback(cue);
        if (kind == TMS_CUE_IO)
            tms_hold(loop, NULL);
        loop->until_tick--;
    }
    return any;
}
