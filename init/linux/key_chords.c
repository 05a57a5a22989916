#include "linux/key_chords.h"

#include "core/init.h"
#include "core/log.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/input.h>
#include <string.h>
#include <unistd.h>

#define FOLDER "/dev/input"

enum {
    RELEASED,
    PRESSED
}; /* the value of a key's event; a repeat has another */

static int devices[KEY_CHORD_WATCHES];
static size_t device_count;
static bool scanned;
static bool held[KEY_CNT];

void key_chords_rescan(void)
{
    scanned = false;
}

static void scan(void)
{
    while (device_count)
        close(devices[--device_count]);
    memset(held, 0, sizeof(held));
    scanned = true;
    DIR *folder = opendir(FOLDER);
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        if (!after_prefix(entry->d_name, "event"))
            continue;
        int fd = -1;
        errno = EMFILE;
        if (device_count < COUNT_OF(devices))
            fd = openat(dirfd(folder), entry->d_name, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
        if (fd >= 0)
            devices[device_count++] = fd;
        else
            log_line(LEVEL_WARNING, "keycodes: cannot open " FOLDER "/%s: %s", entry->d_name,
                     strerror(errno));
    }
    closedir(folder);
}

void key_chords_watch(const struct init *init, struct pollfd *watches)
{
    if (init->services.have_keycodes && !scanned && init_may_start_services(init))
        scan();
    for (size_t i = 0; i < KEY_CHORD_WATCHES; i++)
        watches[i] = (struct pollfd){i < device_count ? devices[i] : -1, POLLIN, 0};
}

static bool completes(const struct rc_service *service, int pressed)
{
    bool belongs = false;
    for (size_t i = 0; i < service->keycode_count; i++) {
        if (!held[service->keycodes[i]])
            return false;
        belongs |= service->keycodes[i] == pressed;
    }
    return belongs;
}

static void start_services(struct init *init, int pressed)
{
    for (struct service *service = init->services.all; service; service = service->next) {
        if (!completes(service->definition, pressed))
            continue;
        /* As in Android: chords are for debugging, and a device without adb is not being debugged.
         */
        if (equal(property_get(init, "init.svc.adbd"), "running"))
            service_start(init, service, &(struct failure){0});
        else
            log_line(LEVEL_WARNING, "the keys of %s do nothing while adbd is not running",
                     service->entry.name);
    }
}

/* Returns false if the device is gone. */
static bool read_events(struct init *init, int fd)
{
    struct input_event events[16];
    ssize_t size = read(fd, events, sizeof(events));
    if (size <= 0)
        return size < 0 && errno == EAGAIN;
    for (const struct input_event *e = events; e < events + size / sizeof(*e); e++) {
        if (e->type == EV_SYN && e->code == SYN_DROPPED)
            memset(held, 0, sizeof(held));
        if (e->type != EV_KEY || e->code >= KEY_CNT)
            continue;
        held[e->code] = e->value != RELEASED;
        if (e->value == PRESSED)
            start_services(init, e->code);
    }
    return true;
}

void key_chords_serve(struct init *init, const struct pollfd *watches)
{
    /* Backwards, because the last device takes the place of one that goes. */
    for (size_t i = device_count; i-- > 0;) {
        if (watches[i].revents && !read_events(init, devices[i])) {
            close(devices[i]);
            devices[i] = devices[--device_count];
            memset(held, 0, sizeof(held));
        }
    }
}
