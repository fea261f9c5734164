/* A loop inside someone else's. The outer one here is poll(); GLib's or libuv's would do the same. */
#include <poll.h>
#include <stdio.h>
#include <timerscope.h>

static tms_status connect_somewhere(struct tms_task *task)
{
    bool works = task->runs == 3;
    printf("attempt %d %s\n", (int)task->runs, works ? "works" : "fails");
    return works ? TMS_OK : TMS_FAILED;
}

int main(void)
{
    struct tms_loop *loop = tms_loop_new(&(struct tms_loop_options){.clock = TMS_CLOCK_REAL}, NULL);
    if (!loop)
        return 1;
    struct tms_backoff retry;
    struct tms_backoff_policy policy = {.first = 20 * TMS_MS, .cap = TMS_SECOND, .retries = 5};
    tms_backoff_init(&retry, loop, "connect", &policy, connect_somewhere, NULL);
    tms_backoff_start(&retry);
    do {
        tms_span timeout = tms_loop_timeout(loop);
        struct pollfd inner = {tms_loop_fd(loop), POLLIN, 0};
        poll(&inner, 1, timeout == TMS_NEVER ? -1 : (int)((timeout + TMS_MS - 1) / TMS_MS));
    } while (tms_loop_dispatch(loop));
    return tms_loop_free(loop, NULL) != TMS_OK;
}
