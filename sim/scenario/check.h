/* What has to hold between the keys and sections of a scenario. */
#ifndef TMS_SCENARIO_CHECK_H
#define TMS_SCENARIO_CHECK_H

#include "sim/scenario/scenario.h"

tms_status tms_scenario_check(const struct tms_scenario *scenario, const struct tms_overrides *overrides,
                              struct tms_error *error);

/* Refuses the sections that only a virtual machine can obey. */
tms_status tms_scenario_check_real(const struct tms_scenario *scenario, struct tms_error *error);

#endif
