#include "tracer/bpf/channel.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tracer/base/error.h"

enum { PIPE_BYTES = 1 << 20 }; /* the most that needs no privilege */

tms_status tms_channel_open(struct tms_channel *channel, struct tms_error *error)
{
    g_autofree char *folder = g_build_filename(g_get_tmp_dir(), "timerscope-XXXXXX", NULL);
    if (!g_mkdtemp(folder))
        return tms_fail(error, TMS_REFUSED, "cannot make a folder in %s (%s); set TMPDIR to a writable one",
                        g_get_tmp_dir(), g_strerror(errno));
    g_autofree char *path = g_build_filename(folder, "timers", NULL);
    channel->path = g_canonicalize_filename(path, NULL);
    channel->folder = g_steal_pointer(&folder);
    channel->fd =
        mkfifo(channel->path, 0600) == 0 ? open(channel->path, O_RDWR | O_NONBLOCK | O_CLOEXEC) : -1;
    if (channel->fd < 0)
        return tms_fail_file(error, channel->path, errno);
    fcntl(channel->fd, F_SETPIPE_SZ, PIPE_BYTES);
    return TMS_OK;
}

void tms_channel_close(struct tms_channel *channel)
{
    if (!channel->folder)
        return;
    if (channel->fd >= 0)
        close(channel->fd);
    unlink(channel->path);
    rmdir(channel->folder);
    g_clear_pointer(&channel->path, g_free);
    g_clear_pointer(&channel->folder, g_free);
}

size_t tms_channel_read(struct tms_channel *channel, struct tms_capture *capture)
{
    size_t total = 0;
    char bytes[65536];
    for (ssize_t got = sizeof bytes; channel->folder && got == sizeof bytes && total <= PIPE_BYTES;
         total += (size_t)got) {
        got = read(channel->fd, bytes, sizeof bytes);
        if (got <= 0)
            break;
        tms_capture_messages(capture, bytes, (size_t)got);
    }
    return total;
}
