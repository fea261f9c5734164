/* What happened to one series, in a few sentences: the verdict, its worst firing, and what it missed. */
#ifndef TMS_ANALYSIS_STORY_H
#define TMS_ANALYSIS_STORY_H

#include "tracer/analysis/figures.h"

/* Returns how far east of UTC a zone is at a time. */
typedef int32_t tms_zone_offset(const char *zone, tms_wall time);

/* Returns the lines, with names as they were recorded. With no `zone_offset_s`, slots are given in UTC. */
GPtrArray *tms_series_story(const struct tms_trace *trace, const struct tms_figures *figures,
                            tms_zone_offset *zone_offset_s);

#endif
