#include "tracer/bpf/recorder.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tracer/base/clock.h"
#include "tracer/base/descriptor.h"
#include "tracer/base/error.h"
#include "tracer/bpf/channel.h"
#include "tracer/bpf/command.h"
#include "tracer/bpf/probes.h"
#include "tracer/bpf/symbols.h"
#include "tracer/bpf/targets.h"

enum {
    ROUND_MS = 25,
    BUSY_ROUND_MS = 2, /* while programs announce so much that the channel could fill */
    BUSY_BYTES = 16384,
    NICENESS = -15,
};

/* How long records may wait before they are written. */
#define FLUSH_NS (500 * TMS_MS)
#define LIVE_FLUSH_NS (200 * TMS_MS)

/* After a request to end: how long the command is still recorded, and has before each firmer signal. */
#define FAREWELL_NS TMS_SECOND
#define PATIENCE_NS (5 * TMS_SECOND)

/* One Ctrl-C can reach this process twice, directly and passed on; and the command has often had it too. */
#define ECHO_NS (100 * TMS_MS)

struct recorder {
    const struct tms_recording *recording;
    struct tms_user user;
    struct tms_writer *writer;
    struct tms_probes *probes;
    struct tms_symbols *symbols;
    struct tms_capture *capture;
    struct tms_channel channel;
    struct tms_command command;
    char *cgroup, *title;
    int epoll, signals, target; /* `target` is readable once a process given by id has ended */
    int audience;               /* the socket of a live recording */
    sigset_t old_mask;
    tms_mono end, flushed, next_listing;
    tms_span wall_offset;
    bool cgroup_changed, target_gone;
    /* Ending the command. */
    int next_signal;
    tms_mono next_signal_at, asked_at;
};

static void on_event(void *data, const struct tms_raw_head *event)
{
    struct recorder *recorder = data;
    if (event->kind == TMS_RAW_LOOP || event->kind == TMS_RAW_STACK)
        tms_symbols_remember(recorder->symbols, event->pid);
    tms_capture_event(recorder->capture, event);
}

static char *unwind(void *data, const struct tms_raw_stack *stack)
{
    return tms_symbols_unwind(((struct recorder *)data)->symbols, stack);
}

static tms_status watch(struct recorder *recorder, int fd, uint32_t events, struct tms_error *error)
{
    if (fd < 0 ||
        epoll_ctl(recorder->epoll, EPOLL_CTL_ADD, fd, &(struct epoll_event){events, {.fd = fd}}) != 0)
        return tms_fail(error, TMS_REFUSED, "cannot wait for events: %s", g_strerror(errno));
    return TMS_OK;
}

static tms_status catch_signals(struct recorder *recorder, struct tms_error *error)
{
    sigset_t caught;
    sigemptyset(&caught);
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGCHLD, SIGPIPE, SIGXFSZ};
    for (size_t i = 0; i < G_N_ELEMENTS(signals); i++)
        sigaddset(&caught, signals[i]);
    sigprocmask(SIG_BLOCK, &caught, &recorder->old_mask);
    recorder->epoll = epoll_create1(EPOLL_CLOEXEC);
    recorder->signals = signalfd(-1, &caught, SFD_CLOEXEC | SFD_NONBLOCK);
    return watch(recorder, recorder->signals, EPOLLIN, error);
}

/* Everything that can be wrong with the request comes before anything that needs privilege. */
static tms_status check_target(struct recorder *recorder, struct tms_error *error)
{
    const struct tms_recording *recording = recorder->recording;
    if (recording->command) {
        recorder->title = g_path_get_basename(recording->command[0]);
        return tms_command_check(recording->command[0], error);
    }
    if (recording->cgroup) {
        recorder->title = g_strconcat("cgroup ", recording->cgroup, NULL);
        return (recorder->cgroup = tms_find_cgroup(recording->cgroup, error)) ? TMS_OK : TMS_INVALID;
    }
    if (recording->all) {
        recorder->title = g_strdup("all processes");
        return TMS_OK;
    }
    g_autoptr(GArray) family = tms_list_family(recording->pid, error);
    if (!family)
        return TMS_INVALID;
    recorder->title = tms_process_name(recording->pid);
    recorder->target = (int)syscall(SYS_pidfd_open, recording->pid, 0);
    return watch(recorder, recorder->target, EPOLLIN, error);
}

static tms_status open_files(struct recorder *recorder, struct tms_error *error)
{
    tms_user_borrow_files(&recorder->user, true);
    recorder->writer = tms_writer_new(recorder->recording->output, error);
    tms_status status = !recorder->writer              ? error->status
                        : recorder->recording->command ? tms_channel_open(&recorder->channel, error)
                                                       : TMS_OK;
    tms_user_borrow_files(&recorder->user, false);
    if (status || !recorder->recording->live)
        return status;
    recorder->audience = tms_descriptor_of(recorder->recording->output);
    fcntl(recorder->audience, F_SETFD, FD_CLOEXEC);
    return watch(recorder, recorder->audience, EPOLLRDHUP | EPOLLONESHOT, error);
}

static tms_status fork_command(struct recorder *recorder, struct tms_error *error)
{
    const struct tms_recording *recording = recorder->recording;
    struct tms_command_options options = {recording->command, &recorder->user, recorder->channel.path,
                                          recording->preload, &recorder->old_mask};
    return recording->command ? tms_command_fork(&recorder->command, &options, error) : TMS_OK;
}

static tms_status load_probes(struct recorder *recorder, struct tms_error *error)
{
    const struct tms_recording *recording = recorder->recording;
    if (recording->no_probes)
        return TMS_OK;
    struct tms_probes_options options = {recording->ring_bytes, recording->stall_ns,
                                         recording->cgroup != NULL, on_event, recorder};
    recorder->probes = tms_probes_new(&options, error);
    if (!recorder->probes)
        return recording->command && tms_command_is_node(recording->command[0]) ? TMS_OK : error->status;
    /* A privileged process does not fetch debug files from the network. The command keeps its setting. */
    g_unsetenv("DEBUGINFOD_URLS");
    /* So that a busy target cannot keep the recorder from emptying the ring. It needs privilege, or fails. */
    setpriority(PRIO_PROCESS, 0, NICENESS);
    return watch(recorder, tms_probes_fd(recorder->probes), EPOLLIN | EPOLLET, error);
}

static tms_status follow_target(struct recorder *recorder, struct tms_error *error)
{
    const struct tms_recording *recording = recorder->recording;
    if (!recorder->probes)
        return TMS_OK;
    if (recording->all)
        return tms_probes_scan(recorder->probes, TMS_SCAN_ALL, NULL, 0, error);
    tms_mono listed = tms_clock_read(CLOCK_MONOTONIC);
    g_autoptr(GArray) ids = recording->cgroup ? tms_list_cgroup(recorder->cgroup, error)
                            : recording->pid  ? tms_list_family(recording->pid, error)
                                              : g_array_new(FALSE, FALSE, sizeof(uint32_t));
    if (!ids)
        return error->status;
    if (recording->command)
        g_array_append_val(ids, recorder->command.pid);
    return tms_probes_scan(recorder->probes, recording->cgroup ? TMS_SCAN_REPLACE : TMS_SCAN_ADD, ids, listed,
                           error);
}

static tms_status begin(struct recorder *recorder, struct tms_error *error)
{
    const struct tms_recording *recording = recorder->recording;
    struct tms_clock_offsets offsets = tms_clock_offsets();
    tms_mono start = tms_clock_read(CLOCK_MONOTONIC);
    struct tms_capture_options options = {start, offsets.boot, recording->stall_ns, unwind, recorder};
    recorder->capture = tms_capture_new(recorder->writer, &options);
    recorder->end = tms_time_add(start, recording->for_ns);
    recorder->flushed = start;
    recorder->wall_offset = offsets.wall;
    if (follow_target(recorder, error) ||
        (recording->command && tms_command_release(&recorder->command, error)))
        return error->status;
    struct tms_info info = {.source = recorder->probes ? TMS_RECORDED : TMS_SELF_TIMED,
                            .start = start + offsets.boot + offsets.wall,
                            .offset_s = tms_clock_offset_s(),
                            .phase_ns = start % TMS_MS,
                            .title = recorder->title};
    tms_user_borrow_files(&recorder->user, true);
    tms_status status = tms_writer_start(recorder->writer, &info, error);
    tms_user_borrow_files(&recorder->user, false);
    return status;
}

static void ask_to_end(struct recorder *recorder, int signal, bool command_has_it)
{
    tms_mono now = tms_clock_read(CLOCK_MONOTONIC);
    recorder->end = MIN(recorder->end, now + (recorder->command.pid ? FAREWELL_NS : 0));
    if (!recorder->asked_at) {
        recorder->next_signal = command_has_it ? SIGTERM : signal;
        recorder->next_signal_at = now + (command_has_it ? PATIENCE_NS : ECHO_NS);
    } else if (now - recorder->asked_at > ECHO_NS) {
        recorder->next_signal_at = now;
    }
    recorder->asked_at = now;
}

/* Waits, and sees to signals and to the command. */
static void wait_for(struct recorder *recorder, int timeout_ms)
{
    struct epoll_event ready[4];
    for (int count = epoll_wait(recorder->epoll, ready, G_N_ELEMENTS(ready), timeout_ms); count-- > 0;) {
        recorder->target_gone |=
            ready[count].data.fd == recorder->target || ready[count].data.fd == recorder->audience;
        struct signalfd_siginfo caught;
        while (ready[count].data.fd == recorder->signals &&
               read(recorder->signals, &caught, sizeof caught) > 0) {
            if (caught.ssi_signo == SIGCHLD)
                recorder->target_gone |= recorder->command.pid && tms_command_reap(&recorder->command, false);
            else if (caught.ssi_signo != SIGPIPE && caught.ssi_signo != SIGXFSZ)
                ask_to_end(recorder, (int)caught.ssi_signo, caught.ssi_code == SI_KERNEL);
        }
    }
    tms_mono now = tms_clock_read(CLOCK_MONOTONIC);
    if (recorder->command.pid && recorder->next_signal && now >= recorder->next_signal_at) {
        kill(recorder->command.pid, recorder->next_signal);
        kill(recorder->command.pid, SIGCONT);
        recorder->next_signal =
            recorder->next_signal == SIGTERM || recorder->next_signal == SIGKILL ? SIGKILL : SIGTERM;
        recorder->next_signal_at = now + PATIENCE_NS;
    }
}

static void notice_clocks(struct recorder *recorder)
{
    struct tms_clock_offsets offsets = tms_clock_offsets();
    tms_capture_suspended(recorder->capture, offsets.boot);
    if (tms_span_size(offsets.wall - recorder->wall_offset) > TMS_JUMP_NS) {
        tms_capture_clock_step(recorder->capture, offsets.wall - recorder->wall_offset);
        recorder->wall_offset = offsets.wall;
    }
}

static void follow_cgroup(struct recorder *recorder, tms_mono now)
{
    recorder->cgroup_changed |= tms_probes_take_moves(recorder->probes);
    /* Listing takes no more than a tenth of the time, however often processes start. */
    if (!recorder->cgroup_changed || now < recorder->next_listing)
        return;
    struct tms_error error = {0};
    recorder->cgroup_changed = false;
    recorder->target_gone |= follow_target(recorder, &error) != TMS_OK;
    recorder->next_listing = now + 10 * (tms_clock_read(CLOCK_MONOTONIC) - now);
}

/* Returns how long the next round can wait, in milliseconds. */
static int run_round(struct recorder *recorder)
{
    tms_mono now = tms_clock_read(CLOCK_MONOTONIC);
    if (recorder->cgroup)
        follow_cgroup(recorder, now);
    size_t heard = tms_channel_read(&recorder->channel, recorder->capture);
    tms_capture_open_round(recorder->capture, now);
    if (recorder->probes) {
        tms_probes_read(recorder->probes, now);
        tms_capture_lost(recorder->capture, tms_probes_take_lost(recorder->probes));
    }
    notice_clocks(recorder);
    tms_capture_close_round(recorder->capture);
    if (now - recorder->flushed >= (recorder->recording->live ? LIVE_FLUSH_NS : FLUSH_NS)) {
        if (recorder->recording->live)
            tms_writer_pulse(recorder->writer, tms_capture_written(recorder->capture));
        else
            tms_writer_flush(recorder->writer);
        recorder->flushed = now;
    }
    int64_t left_ms = (recorder->end - now) / TMS_MS + 1;
    return (int)CLAMP(left_ms, 0, heard > BUSY_BYTES || recorder->cgroup_changed ? BUSY_ROUND_MS : ROUND_MS);
}

static tms_status run(struct recorder *recorder, struct tms_error *error)
{
    while (!recorder->target_gone && tms_clock_read(CLOCK_MONOTONIC) < recorder->end &&
           !tms_writer_status(recorder->writer, NULL))
        wait_for(recorder, run_round(recorder));
    run_round(recorder);
    if (recorder->probes)
        tms_probes_scan(recorder->probes, TMS_SCAN_FINISH, NULL, 0, NULL);
    run_round(recorder);
    g_clear_pointer(&recorder->probes, tms_probes_free);
    return tms_writer_finish(recorder->writer, tms_capture_finish(recorder->capture), error);
}

/* Returns the status to pass on. A command that is ended because the time is up has not failed. */
static int see_command_out(struct recorder *recorder)
{
    bool ended_here = recorder->command.pid && !recorder->asked_at;
    if (ended_here)
        recorder->next_signal = SIGTERM;
    for (int timeout_ms = 0; recorder->command.pid; timeout_ms = ROUND_MS)
        wait_for(recorder, timeout_ms);
    return ended_here ? 0 : recorder->command.status;
}

static void release(struct recorder *recorder)
{
    tms_probes_free(recorder->probes);
    tms_capture_free(recorder->capture);
    tms_symbols_free(recorder->symbols);
    tms_user_borrow_files(&recorder->user, true);
    tms_writer_free(recorder->writer);
    tms_channel_close(&recorder->channel);
    g_free(recorder->cgroup);
    g_free(recorder->title);
}

tms_status tms_record(const struct tms_recording *recording, bool *started, int *command_status,
                      struct tms_error *error)
{
    struct recorder recorder = {.recording = recording,
                                .user = tms_user_find(),
                                .symbols = tms_symbols_new(),
                                .target = -1,
                                .audience = -1};
    bool failed = catch_signals(&recorder, error) || check_target(&recorder, error) ||
                  open_files(&recorder, error) || fork_command(&recorder, error) ||
                  load_probes(&recorder, error) || begin(&recorder, error);
    *started = !failed;
    tms_status status = failed ? error->status : run(&recorder, error);
    tms_command_fini(&recorder.command);
    *command_status = see_command_out(&recorder);
    release(&recorder);
    return status;
}
