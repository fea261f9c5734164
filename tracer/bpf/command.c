#include "tracer/bpf/command.h"

#include <stdio.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <timerscope/announce.h>

#include "tracer/base/error.h"

bool tms_command_is_node(const char *name)
{
    g_autofree char *base = g_path_get_basename(name);
    if (strcmp(base, "node") == 0 || strcmp(base, "nodejs") == 0)
        return true;
    g_autofree char *path = g_find_program_in_path(name);
    FILE *script = path ? fopen(path, "re") : NULL;
    char line[128] = "";
    bool has_line = script && fgets(line, sizeof line, script);
    if (script)
        fclose(script);
    return has_line && g_str_has_prefix(line, "#!") && strstr(line, "node");
}

static tms_status cannot_run(const char *name, int code, struct tms_error *error)
{
    if (code == ENOENT)
        return tms_fail(error, TMS_INVALID, "%s: command not found; check its name, or give its path", name);
    return tms_fail(error, TMS_INVALID, "%s: cannot run it (%s); check that it is an executable file", name,
                    g_strerror(code));
}

tms_status tms_command_check(const char *name, struct tms_error *error)
{
    g_autofree char *path = g_find_program_in_path(name);
    return path ? TMS_OK
                : cannot_run(name, strchr(name, '/') && access(name, F_OK) == 0 ? EACCES : ENOENT, error);
}

/* It goes first, so that the user's own preloads have their timers named too. */
static void add_preload(const char *preload)
{
    if (access(preload, R_OK) != 0)
        return;
    g_autoptr(GString) quoted = g_string_new(preload);
    g_string_replace(quoted, "\\", "\\\\", 0);
    g_string_replace(quoted, "\"", "\\\"", 0);
    const char *own = g_getenv("NODE_OPTIONS");
    g_autofree char *options =
        g_strdup_printf("--require \"%s\"%s%s", quoted->str, own ? " " : "", own ? own : "");
    g_setenv("NODE_OPTIONS", options, TRUE);
}

G_GNUC_NORETURN static void become_command(int gate, const struct tms_command_options *options)
{
    char go;
    if (TEMP_FAILURE_RETRY(read(gate, &go, 1)) != 1)
        _exit(EXIT_FAILURE);
    sigprocmask(SIG_SETMASK, options->signal_mask, NULL);
    if (tms_user_become(options->user)) {
        g_setenv(TMS_CHANNEL_VARIABLE, options->channel, TRUE);
        add_preload(options->preload);
        execvp(options->argv[0], options->argv);
    }
    int code = errno;
    send(gate, &code, sizeof code, MSG_NOSIGNAL);
    _exit(EXIT_FAILURE);
}

tms_status tms_command_fork(struct tms_command *command, const struct tms_command_options *options,
                            struct tms_error *error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return tms_fail(error, TMS_REFUSED, "cannot start a process: %s", g_strerror(errno));
    pid_t pid = fork();
    if (pid == 0) {
        close(ends[0]);
        become_command(ends[1], options);
    }
    *command = (struct tms_command){.pid = MAX(pid, 0), .gate = ends[0], .name = options->argv[0]};
    tms_status status =
        pid < 0 ? tms_fail(error, TMS_REFUSED, "cannot start a process: %s", g_strerror(errno)) : TMS_OK;
    close(ends[1]);
    return status;
}

tms_status tms_command_release(struct tms_command *command, struct tms_error *error)
{
    /* The gate closes by itself at a successful exec. */
    int code = 0;
    if (send(command->gate, "", 1, MSG_NOSIGNAL) != 1 ||
        TEMP_FAILURE_RETRY(read(command->gate, &code, sizeof code)) < 0)
        code = errno;
    if (code)
        return cannot_run(command->name, code, error);
    close(command->gate);
    command->gate = 0;
    return TMS_OK;
}

bool tms_command_reap(struct tms_command *command, bool wait)
{
    int status;
    if (command->pid &&
        TEMP_FAILURE_RETRY(waitpid(command->pid, &status, wait ? 0 : WNOHANG)) == command->pid) {
        command->status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
        command->pid = 0;
    }
    return !command->pid;
}

void tms_command_fini(struct tms_command *command)
{
    if (!command->gate)
        return;
    close(command->gate);
    tms_command_reap(command, true);
}
