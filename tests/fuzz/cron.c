/* Cron expressions in both dialects; and rules, whose fields are the input's lines. */
#include "tests/fuzz/fuzz.h"

#include "sim/cron/explain.h"

/* 2027-03-14T06:00:00Z and 2027-11-07T05:00:00Z, an hour before New York's clocks change. */
#define SPRING (1805004000 * TMS_SECOND)
#define AUTUMN (1825563600 * TMS_SECOND)

static void use(struct tms_cron *cron)
{
    static const struct tms_zone *zone;
    if (!cron)
        return;
    if (!zone)
        zone = tms_zone_new("America/New_York", NULL);
    g_free(tms_cron_describe(cron));
    assert_occurrences(cron, zone, SPRING);
    assert_occurrences(cron, zone, AUTUMN);
    assert_occurrences(cron, NULL, (TMS_END_S - 3600) * TMS_SECOND);
    tms_cron_free(cron);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct tms_error error;
    g_autofree char *text = g_strndup((const char *)data, size);
    use(tms_cron_new(text, TMS_DIALECT_NODE, &error));
    use(tms_cron_new(text, TMS_DIALECT_VIXIE, &error));

    g_auto(GStrv) lines = g_strsplit(text, "\n", TMS_FIELD_COUNT);
    const char *at[TMS_FIELD_COUNT] = {0};
    for (size_t i = 0; lines[i]; i++)
        at[i] = *lines[i] ? lines[i] : NULL;
    use(tms_cron_new_rule(&(struct tms_cron_rule){at[0], at[1], at[2], at[3], at[4], at[5], at[6]}, &error));
    return 0;
}
