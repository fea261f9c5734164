/* Runs a scenario into a trace. */
#ifndef TMS_SCENARIO_RUN_H
#define TMS_SCENARIO_RUN_H

#include "sim/scenario/scenario.h"
#include "tracer/format/writer.h"

struct tms_run_options {
    bool real;     /* on this machine's clock, which then supplies the noise */
    int64_t steps; /* of the engine, to keep in the trace */
    /* Called now and then, if set. Returning false ends the run early, with a whole trace. */
    bool (*progress)(void *data, tms_span elapsed_ns);
    void *data;
};

/* Starts `writer`, runs the scenario into it and finishes it. */
tms_status tms_scenario_run(const struct tms_scenario *scenario, struct tms_writer *writer,
                            const struct tms_run_options *options, struct tms_error *error);

#endif
