/* The outcome of `check`, for people and for CI systems. Both take a GArray of tms_verdict. */
#ifndef TMS_EXPORT_VERDICTS_H
#define TMS_EXPORT_VERDICTS_H

#include "tracer/analysis/verdict.h"

#include <stdio.h>

void tms_verdicts_write(const GArray *verdicts, FILE *out);
void tms_verdicts_write_junit(const GArray *verdicts, const char *suite, FILE *out);

#endif
