/* debuggerd: writes a tombstone for each process that crashes.
 *
 * The kernel pipes a core dump to `debuggerd --relay PID` (see core_pattern in debuggerd.rc), which
 * hands its notes to the daemon. So every program is covered, with no handler linked into it. */
#include "control.h"
#include "core.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <syslog.h>
#include <time.h>
#include <unistd.h>

#define TOMBSTONE_FORMAT "/data/tombstones/tombstone_%02d"

enum {
    MAX_TOMBSTONES = 10, /* a crash loop must not fill the flash */
    RELAY_TIMEOUT_SECONDS = 30,
};

struct crash {
    char context[128];
    unsigned char notes[32 * 1024];
};

static struct crash crash;

/* The process cannot be reaped, nor its pid reused, until we close the core. */
static int relay(const char *pid)
{
    alarm(RELAY_TIMEOUT_SECONDS);
    ssize_t size = core_read_notes(stdin, crash.notes, sizeof(crash.notes));
    if (size < 0) {
        syslog(LOG_ERR, "pid %s: not a core dump", pid);
        return EXIT_FAILURE;
    }

    char path[64];
    snprintf(path, sizeof(path), "/proc/%s/attr/current", pid);
    int current = open(path, O_RDONLY | O_CLOEXEC);
    if (current < 0 || read(current, crash.context, sizeof(crash.context) - 1) <= 0)
        snprintf(crash.context, sizeof(crash.context), "unknown");

    int daemon = control_connect("debuggerd");
    if (daemon < 0 || send(daemon, &crash, offsetof(struct crash, notes) + (size_t)size, 0) < 0) {
        syslog(LOG_ERR, "pid %s crashed, and debuggerd is not there: %s", pid, strerror(errno));
        return EXIT_FAILURE;
    }
    /* The daemon hangs up when it is done, so whoever sees the exit finds the tombstone. */
    char nothing;
    return read(daemon, &nothing, 1) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

/* The first free slot, or else the oldest. */
static int first_slot(void)
{
    int oldest = 0;
    time_t oldest_time = 0;
    for (int slot = 0; slot < MAX_TOMBSTONES; slot++) {
        char path[64];
        struct stat status;
        snprintf(path, sizeof(path), TOMBSTONE_FORMAT, slot);
        if (stat(path, &status) < 0)
            return slot;
        if (slot == 0 || status.st_mtime < oldest_time) {
            oldest = slot;
            oldest_time = status.st_mtime;
        }
    }
    return oldest;
}

static void write_tombstone(int slot, size_t notes_size)
{
    char path[64];
    snprintf(path, sizeof(path), TOMBSTONE_FORMAT, slot);
    unlink(path);
    FILE *out = fopen(path, "wxe");
    if (!out) {
        syslog(LOG_ERR, "%s: %s", path, strerror(errno));
        return;
    }

    char when[32];
    time_t now = time(NULL);
    strftime(when, sizeof(when), "%F %T UTC", gmtime(&now));
    crash.context[sizeof(crash.context) - 1] = '\0';
    make_printable(crash.context);
    fprintf(out, "time: %s\ndomain: %s\n", when, crash.context);
    if (!core_describe(crash.notes, notes_size, out))
        fputs("The core dump's notes are incomplete.\n", out);

    if (fclose(out) == 0)
        syslog(LOG_WARNING, "a process in %s crashed: see %s", crash.context, path);
    else
        syslog(LOG_ERR, "%s: %s", path, strerror(errno));
}

_Noreturn static void serve(void)
{
    int listener = control_listener("debuggerd");
    umask(S_IRWXG | S_IRWXO);
    for (int slot = -1;;) {
        size_t size = sizeof(crash);
        int connection = control_accept(listener, &crash, &size);
        if (connection < 0)
            continue;
        if (size >= offsetof(struct crash, notes)) {
            /* In turn after the first: file times are too coarse to order a crash loop. */
            slot = slot < 0 ? first_slot() : (slot + 1) % MAX_TOMBSTONES;
            write_tombstone(slot, size - offsetof(struct crash, notes));
        }
        close(connection);
    }
}

int main(int argc, char **argv)
{
    openlog("debuggerd", LOG_PID, LOG_DAEMON);
    if (argc == 1)
        serve();
    if (argc == 3 && strcmp(argv[1], "--relay") == 0)
        return relay(argv[2]);
    fputs("usage: debuggerd [--relay PID < CORE]\n", stderr);
    return 2;
}
