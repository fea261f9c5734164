/* /metrics over HTTP, on a thread of its own. */
#ifndef TMS_METRICS_ENDPOINT_H
#define TMS_METRICS_ENDPOINT_H

#include "ui/metrics/metrics.h"

struct tms_endpoint;

/* Takes over a socket that is listening. */
struct tms_endpoint *tms_endpoint_new(int listener, struct tms_metrics *metrics, struct tms_error *error);
void tms_endpoint_free(struct tms_endpoint *endpoint);

#endif
