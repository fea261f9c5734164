/* One program, two clocks. On the virtual one its two seconds pass at once; both write a trace.
 *
 *     cc two-clocks.c $(pkg-config --cflags --libs timerscope) -o two-clocks
 *     ./two-clocks virtual a.tms; ./two-clocks real b.tms; timerscope report a.tms
 */
#include <stdio.h>
#include <string.h>
#include <timerscope.h>

static tms_status beat(struct tms_task *task)
{
    if (task->runs == 20)
        tms_task_cancel(task);
    return TMS_OK;
}

static tms_status build_index(struct tms_task *task)
{
    tms_loop_work(task->loop, 250 * TMS_MS);
    return TMS_OK;
}

int main(int argc, char **argv)
{
    bool real = argc > 1 && strcmp(argv[1], "real") == 0;
    struct tms_loop_options options = {.clock = real ? TMS_CLOCK_REAL : TMS_CLOCK_VIRTUAL,
                                       .trace = argc > 2 ? argv[2] : NULL,
                                       .title = "two-clocks"};
    struct tms_error error;
    struct tms_loop *loop = tms_loop_new(&options, &error);
    if (!loop) {
        fprintf(stderr, "%s\n", error.message);
        return 1;
    }
    struct tms_task heartbeat;
    struct tms_task index;
    tms_task_init(&heartbeat, loop, "heartbeat", beat, NULL);
    tms_task_init(&index, loop, "build_index", build_index, NULL);
    tms_task_every(&heartbeat, 100 * TMS_MS, TMS_FROM_START);
    tms_task_after(&index, 550 * TMS_MS);
    tms_loop_run(loop);
    printf("%d beats took %d ms\n", (int)heartbeat.runs, (int)(tms_loop_elapsed(loop) / TMS_MS));
    if (tms_loop_free(loop, &error) == TMS_OK)
        return 0;
    fprintf(stderr, "%s\n", error.message);
    return 1;
}
