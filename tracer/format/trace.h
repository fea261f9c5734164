/* All that is known about a trace short of its records: what a report is made from. */
#ifndef TMS_FORMAT_TRACE_H
#define TMS_FORMAT_TRACE_H

#include "tracer/format/catalog.h"
#include "tracer/format/tally.h"

struct tms_trace {
    struct tms_info info;
    bool has_info; /* false if that chunk was damaged */
    struct tms_catalog catalog;
    struct tms_tally tally;
    tms_span duration_ns;
    bool truncated;           /* the writer did not finish, or the end of the file is gone */
    uint64_t damaged_bytes;   /* passed over, because they failed a checksum */
    uint64_t damaged_records; /* written, but not readable */
};

static inline void tms_trace_init(struct tms_trace *trace)
{
    *trace = (struct tms_trace){0};
    tms_catalog_init(&trace->catalog);
    tms_tally_init(&trace->tally);
}

static inline void tms_trace_fini(struct tms_trace *trace)
{
    tms_tally_fini(&trace->tally);
    tms_catalog_fini(&trace->catalog);
}

/* Returns the events that the recorder dropped, and the records that damage took. */
static inline uint64_t tms_trace_lost(const struct tms_trace *trace)
{
    return trace->tally.lost + trace->damaged_records;
}

#endif
