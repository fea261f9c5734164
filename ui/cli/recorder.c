#include "ui/cli/recorder.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tracer/base/helper.h"

void tms_target_options_fini(struct tms_target_options *target)
{
    g_free(target->pid);
    g_free(target->cgroup);
    g_free(target->for_text);
    g_free(target->stall);
    g_free(target->buffer);
}

char *tms_recorder_path(struct tms_error *error)
{
    g_autofree char *path = tms_helper_path("timerscope-record");
    if (g_file_test(path, G_FILE_TEST_IS_EXECUTABLE))
        return g_steal_pointer(&path);
    tms_error_set(error, TMS_REFUSED,
                  "this timerscope was built without the recorder; on x86-64, install clang, libbpf-dev and "
                  "libdw-dev and build with -Dbpf=enabled");
    return NULL;
}

static void add_number(GPtrArray *line, const char *option, int64_t value)
{
    g_ptr_array_add(line, g_strdup_printf("--%s=%" G_GINT64_FORMAT, option, value));
}

static tms_status check_target(const struct tms_target_options *target, const struct tms_arguments *arguments,
                               struct tms_error *error)
{
    bool has_command = arguments->after_dashes && *arguments->after_dashes;
    if (arguments->operand_count)
        return tms_fail(error, TMS_INVALID, "put `--` before the command, as in `timerscope record -- %s`",
                        arguments->operands[0]);
    if (has_command + !!target->pid + !!target->cgroup + !!target->all != 1)
        return tms_fail(error, TMS_INVALID, "give one target: -- COMMAND, -p PID, --cgroup PATH or --all");
    if (target->no_probes && !has_command)
        return tms_fail(error, TMS_INVALID,
                        "--no-probes hears only from a command that it starts; use -- COMMAND");
    return TMS_OK;
}

GPtrArray *tms_recorder_arguments(const struct tms_target_options *target,
                                  const struct tms_arguments *arguments, const char *output,
                                  struct tms_error *error)
{
    tms_span for_ns = TMS_NEVER;
    tms_span stall_ns = TMS_STALL_NS;
    int64_t pid = 0;
    int64_t buffer_kb = 8192;
    if (check_target(target, arguments, error) ||
        tms_cli_duration("--for", target->for_text, 1, &for_ns, error) ||
        tms_cli_duration("--stall", target->stall, 5 * TMS_MS, &stall_ns, error) ||
        tms_cli_number("-p", target->pid, 1, INT32_MAX, &pid, error) ||
        tms_cli_number("--buffer", target->buffer, 64, 1 << 20, &buffer_kb, error))
        return NULL;
    char *path = tms_recorder_path(error);
    if (!path)
        return NULL;
    GPtrArray *line = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(line, path);
    g_ptr_array_add(line, g_strconcat("--output=", output, NULL));
    add_number(line, "for-ns", for_ns);
    add_number(line, "stall-ns", stall_ns);
    add_number(line, "pid", pid);
    add_number(line, "ring-kb", INT64_C(1) << g_bit_storage((gulong)buffer_kb - 1));
    if (target->cgroup)
        g_ptr_array_add(line, g_strconcat("--cgroup=", target->cgroup, NULL));
    if (target->all || target->no_probes)
        g_ptr_array_add(line, g_strdup(target->all ? "--all" : "--no-probes"));
    g_ptr_array_add(line, g_strdup("--"));
    for (char **word = arguments->after_dashes; word && *word; word++)
        g_ptr_array_add(line, g_strdup(*word));
    g_ptr_array_add(line, NULL);
    return line;
}

int tms_recorder_status(int ended)
{
    struct tms_error error;
    if (!WIFSIGNALED(ended))
        return WEXITSTATUS(ended);
    tms_error_set(&error, TMS_REFUSED,
                  "the recorder was ended by signal %d; what it had written can still be read",
                  WTERMSIG(ended));
    return tms_error_print(&error);
}

tms_status tms_recorder_ask_start(GPtrArray *command_line, int ends[2], struct tms_error *error)
{
    if (pipe2(ends, O_NONBLOCK) != 0)
        return tms_fail(error, TMS_REFUSED, "cannot make a pipe: %s", g_strerror(errno));
    fcntl(ends[0], F_SETFD, FD_CLOEXEC);
    g_ptr_array_insert(command_line, 1, g_strdup_printf("--started-fd=%d", ends[1]));
    return TMS_OK;
}

bool tms_recorder_has_started(const int ends[2])
{
    char byte;
    bool started = read(ends[0], &byte, 1) == 1;
    close(ends[0]);
    close(ends[1]);
    return started;
}
