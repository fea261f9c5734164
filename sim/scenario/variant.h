/* A scenario's text with some settings changed, and all else as it was typed. The results are for g_free. */
#ifndef TMS_SCENARIO_VARIANT_H
#define TMS_SCENARIO_VARIANT_H

#include "sim/scenario/scenario.h"

char *tms_variant_with_overrides(const struct tms_scenario *scenario, const struct tms_overrides *overrides,
                                 struct tms_error *error);

/* Each change is `NAME.KEY=VALUE`, for the sections whose names match that glob and that take that key; or
 * `KEY=VALUE`, for [run]. One that fits no section is an error. `changes` ends in NULL. */
char *tms_variant_with_changes(const struct tms_scenario *scenario, char *const *changes,
                               struct tms_error *error);

#endif
