/* timerscope-record: the one program that needs privilege. `timerscope` starts it; its arguments are not an
 * interface for users. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "tracer/base/error.h"
#include "tracer/base/helper.h"
#include "tracer/bpf/probes.h"
#include "tracer/bpf/recorder.h"

/* Loads the probes, and says on standard output why not if that fails. */
static int try_probes(const struct tms_recording *recording)
{
    struct tms_error error;
    struct tms_probes *probes = tms_probes_new(
        &(struct tms_probes_options){recording->ring_bytes, recording->stall_ns, true, NULL, NULL}, &error);
    if (!probes)
        puts(error.message);
    tms_probes_free(probes);
    return probes ? TMS_OK : TMS_REFUSED;
}

int main(int argc, char **argv)
{
    g_autofree char *output = NULL;
    g_autofree char *cgroup = NULL;
    g_autofree char *preload = tms_helper_path("record-preload.cjs");
    gint64 for_ns = TMS_NEVER;
    gboolean live = FALSE;
    gint64 stall_ns = 20 * TMS_MS;
    int pid = 0;
    int ring_kb = 8192;
    int started_fd = -1;
    gboolean all = FALSE;
    gboolean no_probes = FALSE;
    gboolean only_try = FALSE;
    const GOptionEntry entries[] = {
        {"output", 0, 0, G_OPTION_ARG_FILENAME, &output},
        {"cgroup", 0, 0, G_OPTION_ARG_FILENAME, &cgroup},
        {"pid", 0, 0, G_OPTION_ARG_INT, &pid},
        {"all", 0, 0, G_OPTION_ARG_NONE, &all},
        {"for-ns", 0, 0, G_OPTION_ARG_INT64, &for_ns},
        {"live", 0, 0, G_OPTION_ARG_NONE, &live},
        {"stall-ns", 0, 0, G_OPTION_ARG_INT64, &stall_ns},
        {"ring-kb", 0, 0, G_OPTION_ARG_INT, &ring_kb},
        {"no-probes", 0, 0, G_OPTION_ARG_NONE, &no_probes},
        {"try", 0, 0, G_OPTION_ARG_NONE, &only_try},
        {"started-fd", 0, 0, G_OPTION_ARG_INT, &started_fd},
        {0},
    };
    g_autoptr(GOptionContext) context = g_option_context_new(NULL);
    g_option_context_add_main_entries(context, entries, NULL);
    g_option_context_set_strict_posix(context, TRUE);
    bool parsed = g_option_context_parse(context, &argc, &argv, NULL);
    char **command = argv + 1 + (argc > 1 && g_str_equal(argv[1], "--"));
    struct tms_recording recording = {
        *command ? command : NULL, (uint32_t)pid, cgroup, all, output, preload, for_ns, stall_ns,
        (size_t)ring_kb << 10,     no_probes,     live};
    if (parsed && only_try)
        return try_probes(&recording);
    if (!parsed || !output || !!*command + !!pid + !!cgroup + !!all != 1)
        return tms_error_print(
            &(struct tms_error){TMS_INVALID, "this is a helper program; run `timerscope record`"});

    /* If `timerscope` is killed, the trace still gets its end. */
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    fcntl(started_fd, F_SETFD, FD_CLOEXEC);
    struct tms_error error;
    bool started;
    int command_status;
    tms_status status = tms_record(&recording, &started, &command_status, &error);
    if (started && started_fd >= 0 && write(started_fd, "", 1) < 0)
        return TMS_REFUSED;
    return status ? tms_error_print(&error) : command_status;
}
