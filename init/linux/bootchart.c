#include "linux/bootchart.h"

#include "core/log.h"
#include "linux/file_commands.h"
#include "linux/files.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#define FOLDER "/data/bootchart/"
#define PERIOD_MS 200
#define MS_A_TICK 10

static struct {
    const char *path;
    const char *source; /* NULL for the stat file of every process */
    int fd;
} logs[] = {
    {FOLDER "proc_stat.log", "/proc/stat", -1},
    {FOLDER "proc_diskstats.log", "/proc/diskstats", -1},
    {FOLDER "proc_ps.log", NULL, -1},
};
static uint64_t due = NEVER;

static bool write_header(struct failure *why)
{
    struct utsname system;
    char options[1024];
    uname(&system);
    read_short_file("/proc/cmdline", options, sizeof(options));
    int fd = open_for_writing(FOLDER "header", 0644, why);
    if (fd < 0)
        return false;
    int written = dprintf(fd,
                          "version = 0.8\ntitle = Boot chart for %s\nsystem.uname = %s %s\n"
                          "system.release = %s\nsystem.cpu = %s\nsystem.kernel.options = %s\n",
                          system.nodename, system.sysname, system.release, system.version,
                          system.machine, options);
    close_quietly(fd);
    return written > 0 || fail_errno(why, "cannot write " FOLDER "header");
}

bool bootchart_start(struct failure *why)
{
    if (due != NEVER || access(FOLDER "enabled", F_OK) != 0)
        return true;
    if (!write_header(why))
        return false;
    for (size_t i = 0; i < COUNT_OF(logs); i++) {
        logs[i].fd = open_for_writing(logs[i].path, 0644, why);
        if (logs[i].fd < 0) {
            bootchart_stop();
            return false;
        }
    }
    due = 0;
    return true;
}

void bootchart_stop(void)
{
    for (size_t i = 0; i < COUNT_OF(logs); i++) {
        close_quietly(logs[i].fd);
        logs[i].fd = -1;
    }
    due = NEVER;
}

/* A source that cannot be read, such as a process that has just ended, is left out. */
static bool append_file(int fd, const char *source)
{
    char *text;
    size_t size;
    if (os_read_file(source, &text, &size) != 0)
        return true;
    bool written = write_all(fd, text, size);
    free(text);
    return written;
}

static bool append_processes(int fd)
{
    DIR *proc = opendir("/proc");
    if (!proc)
        return false;
    bool written = true;
    for (const struct dirent *entry; written && (entry = readdir(proc));) {
        char path[32];
        snprintf(path, sizeof(path), "/proc/%.16s/stat", entry->d_name);
        written = !isdigit((unsigned char)entry->d_name[0]) || append_file(fd, path);
    }
    closedir(proc);
    return written;
}

uint64_t bootchart_step(void)
{
    uint64_t now = os_now_ms();
    if (now < due)
        return due;
    for (size_t i = 0; i < COUNT_OF(logs); i++) {
        int fd = logs[i].fd;
        if (dprintf(fd, "%llu\n", (unsigned long long)(now / MS_A_TICK)) < 0 ||
            !(logs[i].source ? append_file(fd, logs[i].source) : append_processes(fd)) ||
            !write_all(fd, "\n", 1)) {
            log_line(LEVEL_ERROR, "bootchart stops: %s: %s", logs[i].path, strerror(errno));
            bootchart_stop();
            return NEVER;
        }
    }
    /* From the end of this sample, so that a slow disk cannot take all of init's time. */
    due = os_now_ms() + PERIOD_MS;
    return due;
}
