#include "sim/scenario/run.h"

#include "sim/scenario/check.h"
#include "sim/scenario/stage.h"
#include "tracer/base/clock.h"

struct run {
    struct tms_stage stage;
    const struct tms_run_options *options;
    struct tms_random slack, irq, runqueue;
    const char *noise_name;
};

static void delay_wake(void *data, tms_span wait_ns, struct tms_wake_delay *delay)
{
    struct run *run = data;
    const struct tms_noise_spec *noise = &run->stage.scenario->noise;
    /* Linux lets a poll run over by a thousandth, within these bounds. */
    delay->slack_ns = noise->kernel_slack ? CLAMP(wait_ns / 1000, 50 * TMS_US, 100 * TMS_MS)
                                          : tms_chance_draw(&noise->slack, &run->slack);
    delay->irq_ns = tms_chance_draw(&noise->irq, &run->irq);
    delay->runqueue_ns = tms_chance_draw(&noise->runqueue, &run->runqueue);
    delay->culprit = run->noise_name;
}

static void build_machine(struct run *run)
{
    struct tms_stage *stage = &run->stage;
    const struct tms_section *noise = stage->scenario->noise.section;
    const struct tms_quota_spec *quota = &stage->scenario->quota;
    struct tms_machine machine = {.relative_waits = stage->scenario->run.waits};
    if (noise) {
        run->slack = tms_stage_stream(stage, "slack", noise);
        run->irq = tms_stage_stream(stage, "irq", noise);
        run->runqueue = tms_stage_stream(stage, "runqueue", noise);
        run->noise_name = *noise->name ? tms_writer_intern(stage->writer, noise->name) : NULL;
        machine.delay_wake = delay_wake;
        machine.data = run;
    }
    if (quota->section) {
        machine.quota.limit_ns = quota->limit_ns;
        machine.quota.period_ns = quota->period_ns;
        machine.quota.siblings = quota->siblings;
        machine.quota.name = tms_writer_intern(stage->writer, tms_section_label(quota->section));
    }
    tms_loop_set_machine(stage->loop, &machine);
}

static void on_tick(void *data)
{
    struct run *run = data;
    const struct tms_run_options *options = run->options;
    if (tms_writer_status(run->stage.writer, NULL) ||
        (options->progress && !options->progress(options->data, tms_loop_elapsed(run->stage.loop))))
        tms_loop_stop(run->stage.loop);
}

static bool needs_registry(const struct tms_scenario *scenario)
{
    for (guint i = 0; i < scenario->timers->len; i++) {
        if (g_array_index(scenario->timers, struct tms_timer_spec, i).name)
            return true;
    }
    for (guint i = 0; i < scenario->happenings->len; i++) {
        if (g_array_index(scenario->happenings, struct tms_happening, i).kind == TMS_PART_RELOAD)
            return true;
    }
    return false;
}

static tms_status start_trace(const struct tms_scenario *scenario, struct tms_writer *writer, bool real,
                              struct tms_error *error)
{
    /* Only the file's own name, so that the trace does not depend on where the scenario was run from. */
    g_autofree char *title = g_path_get_basename(scenario->document.path);
    tms_wall start = real ? tms_clock_read(CLOCK_REALTIME) : scenario->run.start;
    struct tms_info info = {.source = real ? TMS_SELF_TIMED : TMS_SIMULATED,
                            .start = start,
                            .offset_s = tms_zone_offset_s(scenario->run.zone, start),
                            .title = title,
                            .zone = tms_zone_name(scenario->run.zone),
                            .scenario = scenario->document.text};
    return tms_writer_start(writer, &info, error);
}

static tms_span play(struct run *run)
{
    struct tms_stage *stage = &run->stage;
    const struct tms_scenario *scenario = stage->scenario;
    stage->registry = needs_registry(scenario) ? tms_registry_new() : NULL;
    tms_loop_set_tick(stage->loop, on_tick, run);
    tms_troupes_start(stage);
    tms_occasions_start(stage);
    if (scenario->run.for_ns == TMS_NEVER)
        tms_loop_run(stage->loop);
    else
        tms_loop_run_for(stage->loop, scenario->run.for_ns - tms_loop_elapsed(stage->loop));
    for (guint i = 0; i < scenario->timers->len; i++) {
        if (stage->troupes[i].fleet)
            tms_fleet_stop(stage->troupes[i].fleet);
    }
    tms_span duration_ns = tms_loop_duration(stage->loop);
    tms_loop_free(stage->loop, NULL);
    tms_occasions_free(stage);
    tms_troupes_free(stage);
    tms_registry_free(stage->registry);
    return duration_ns;
}

tms_status tms_scenario_run(const struct tms_scenario *scenario, struct tms_writer *writer,
                            const struct tms_run_options *options, struct tms_error *error)
{
    if ((options->real && tms_scenario_check_real(scenario, error)) ||
        start_trace(scenario, writer, options->real, error))
        return error->status;
    struct tms_loop_options loop_options = {.clock = options->real ? TMS_CLOCK_REAL : TMS_CLOCK_VIRTUAL,
                                            .runtime = (enum tms_runtime)scenario->run.runtime,
                                            .start = scenario->run.start,
                                            .uptime = scenario->run.uptime_ns};
    struct run run = {.stage = {scenario, tms_loop_new_writing(&loop_options, writer, error), writer},
                      .options = options};
    if (!run.stage.loop)
        return error->status;
    if (!options->real)
        build_machine(&run);
    tms_loop_keep_steps(run.stage.loop, options->real ? 0 : options->steps);
    return tms_writer_finish(writer, play(&run), error);
}
