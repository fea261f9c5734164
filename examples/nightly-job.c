/* Tests a cron job across a whole year, clock changes included, in a millisecond or so. */
#include <stdio.h>
#include <timerscope.h>

static tms_status back_up(struct tms_task *task)
{
    const struct tms_job *job = (const struct tms_job *)task;
    tms_wall local = job->slot + tms_zone_offset_s(task->data, job->slot) * TMS_SECOND;
    if (local % TMS_DAY / TMS_HOUR != 2)
        printf("run %d is at %d:30, since the clock skipped 2:30\n", (int)job->runs,
               (int)(local % TMS_DAY / TMS_HOUR));
    return TMS_OK;
}

int main(void)
{
    struct tms_error error;
    struct tms_zone *zone = tms_zone_new("America/New_York", &error);
    struct tms_cron *cron = zone ? tms_cron_new("30 2 * * *", TMS_DIALECT_NODE, &error) : NULL;
    struct tms_loop *loop = cron ? tms_loop_new(NULL, &error) : NULL;
    struct tms_job job = {0};
    if (loop)
        tms_job_init(&job, loop, "backup", back_up, zone);
    tms_status status =
        loop ? tms_job_schedule(&job, &(struct tms_schedule){.cron = cron, .zone = zone}, &error)
             : error.status;
    if (status) {
        fprintf(stderr, "%s\n", error.message);
    } else {
        tms_loop_run_for(loop, 365 * TMS_DAY);
        printf("%d runs in a year\n", (int)job.runs);
    }
    tms_loop_free(loop, NULL);
    tms_cron_free(cron);
    tms_zone_free(zone);
    return (int)status;
}
