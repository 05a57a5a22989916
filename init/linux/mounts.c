#include "linux/mounts.h"

#include "core/log.h"
#include "linux/devices.h"
#include "linux/files.h"
#include "linux/policy.h"
#include "linux/second_names.h"
#include "rc/bounds.h"
#include "rc/fstab.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/loop.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/swap.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#define DEVICE_WAIT_MS 5000
#define DEVICE_PATH_BYTES 48

static bool mount_unless_mounted(const char *type, const char *path, const char *parent,
                                 unsigned long flags, const char *options, struct failure *why)
{
    struct stat inside, outside;
    mkdir(path, 0755);
    if (stat(path, &inside) == 0 && stat(parent, &outside) == 0 && inside.st_dev != outside.st_dev)
        return true;
    return mount(type, path, type, flags | MS_NOSUID, options) == 0 ||
           fail_errno(why, "cannot mount %s on %s", type, path);
}

bool mount_kernel_file_systems(struct failure *why)
{
    if (!mount_unless_mounted("tmpfs", "/dev", "/", 0, "mode=0755", why))
        return false;
    /* These two are needed before the devices are scanned. */
    mknod("/dev/kmsg", S_IFCHR | 0600, makedev(1, 11));
    mknod("/dev/null", S_IFCHR | 0666, makedev(1, 3));
    mkdir("/dev/socket", 0755);
    struct failure optional; /* a kernel may lack ptys */
    if (!mount_unless_mounted("devpts", "/dev/pts", "/dev", MS_NOEXEC, NULL, &optional))
        log_line(LEVEL_WARNING, "%s", optional.text);
    return mount_unless_mounted("proc", "/proc", "/", MS_NODEV | MS_NOEXEC, NULL, why) &&
           mount_unless_mounted("sysfs", "/sys", "/", MS_NODEV | MS_NOEXEC, NULL, why);
}

/* Lines of /proc/mtd are: mtd3: SIZE ERASESIZE "NAME". */
static bool find_flash(const char *name, const char *type, char device[DEVICE_PATH_BYTES],
                       struct failure *why)
{
    char *text;
    errno = os_read_file("/proc/mtd", &text, NULL);
    if (errno)
        return fail_errno(why, "cannot read /proc/mtd");
    bool found = false;
    for (char *rest = text, *line; !found && (line = next_line(&rest));) {
        const char *quote = strchr(line, '"');
        const char *end = quote ? after_prefix(quote + 1, name) : NULL;
        found = end && equal(end, "\"");
        /* JFFS2 takes the flash itself, and needs no block device in between. */
        if (found)
            snprintf(device, DEVICE_PATH_BYTES, "%s%lu",
                     equal(type, "jffs2") ? "mtd" : "/dev/block/mtdblock",
                     strtoul(line + strlen("mtd"), NULL, 10));
    }
    free(text);
    return found || fail(why, "/proc/mtd has no partition '%s'", name);
}

/* Returns the open device, which lets go of the file once it is closed and unmounted; or -1. */
static int attach_loop(const char *path, bool read_only, char device[DEVICE_PATH_BYTES],
                       struct failure *why)
{
    int flags = (read_only ? O_RDONLY : O_RDWR) | O_CLOEXEC | O_NONBLOCK;
    int control = open("/dev/loop-control", O_RDWR | O_CLOEXEC);
    int number = control < 0 ? -1 : ioctl(control, LOOP_CTL_GET_FREE);
    close_quietly(control);
    if (number < 0) {
        fail_errno(why, "cannot get a loop device from /dev/loop-control");
        return -1;
    }
    devices_catch_up();
    snprintf(device, DEVICE_PATH_BYTES, "/dev/block/loop%d", number);
    int file = open(path, flags);
    int loop = file < 0 ? -1 : open(device, flags);
    struct loop_info64 info = {.lo_flags = LO_FLAGS_AUTOCLEAR};
    if (loop < 0 || ioctl(loop, LOOP_SET_FD, file) != 0 ||
        ioctl(loop, LOOP_SET_STATUS64, &info) != 0) {
        fail_errno(why, "cannot attach %s to %s", path, device);
        close_quietly(loop);
        loop = -1;
    }
    close_quietly(file);
    return loop;
}

static bool kernel_would_refuse(const char *option)
{
    static const char *const labelling[] = {
        "context=", "fscontext=", "defcontext=", "rootcontext="};
    if (after_prefix(option, "pathlabels="))
        return policy_is_skipped() || (policy_is_loaded() && !policy_kernel_has_path_labels());
    for (size_t i = 0; i < COUNT_OF(labelling); i++) {
        if (after_prefix(option, labelling[i]))
            return policy_is_skipped();
    }
    return equal(option, "seclabel") && policy_is_skipped();
}

/* One script then serves kernels with and without SELinux, or path labels. `out` begins empty. */
static bool filter_options(const char *options, char *out, size_t size, struct failure *why)
{
    char copy[RC_MAX_LINE_BYTES + 1];
    if (strlen(options) >= size)
        return fail(why, "the options are longer than the kernel's limit of %zu bytes", size - 1);
    snprintf(copy, sizeof(copy), "%s", options);
    size_t used = 0;
    for (char *rest = copy, *option; (option = rc_next_mount_option(&rest));) {
        if (!kernel_would_refuse(option))
            used += snprintf(out + used, size - used, "%s%s", used ? "," : "", option);
    }
    return true;
}

static bool mount_one(const struct rc_mount *what, struct failure *why)
{
    if (equal(what->type, "selinuxfs") && policy_is_disabled())
        return true;
    char options[4096] = "", device[DEVICE_PATH_BYTES];
    if (!filter_options(what->options ? what->options : "", options, sizeof(options), why))
        return false;
    const char *flash = after_prefix(what->source, "mtd@");
    const char *image = after_prefix(what->source, "loop@");
    if (flash && !find_flash(flash, what->type, device, why))
        return false;
    int loop = image ? attach_loop(image, what->flags & MS_RDONLY, device, why) : -1;
    if (image && loop < 0)
        return false;
    int status = mount(flash || image ? device : what->source, what->target, what->type,
                       what->flags, *options ? options : NULL);
    close_quietly(loop);
    if (status != 0)
        return fail_errno(why, "cannot mount %s (%s) on %s", what->source, what->type,
                          what->target);
    /* The image builder has checked a squashfs. The mount stands even if the search falls short. */
    struct failure partial;
    if (strstr(options, "pathlabels=") && !equal(what->type, "squashfs") &&
        !look_up_second_names(what->target, &partial))
        log_line(LEVEL_ERROR, "%s", partial.text);
    return true;
}

static bool must_wait(const struct rc_mount *what, const struct command *command)
{
    if (!what->wait || command->waited_ms >= DEVICE_WAIT_MS)
        return false;
    const char *flash = after_prefix(what->source, "mtd@");
    const char *image = after_prefix(what->source, "loop@");
    if (flash)
        return !find_flash(flash, what->type, (char[DEVICE_PATH_BYTES]){0}, &(struct failure){0});
    return access(image ? image : what->source, F_OK) != 0;
}

static bool unmount(const char *path, struct failure *why)
{
    return umount(path) == 0 || fail_errno(why, "cannot unmount %s", path);
}

struct fstab_line {
    struct rc_fstab_entry entry;
    unsigned number;
};

struct fstab {
    const char *path;
    bool early, late; /* only the entries without, or with, `latemount` */
    char *text;
    struct fstab_line *lines; /* those that the command is about */
    size_t count;
};

static bool is_selected(const struct fstab *fstab, enum rc_word word,
                        const struct rc_fstab_entry *entry)
{
    return entry->automatic && equal(entry->mount.type, "swap") == (word == CMD_SWAPON_ALL) &&
           !(entry->late ? fstab->early : fstab->late) && !equal(entry->mount.target, "/");
}

static bool read_fstab(struct fstab *fstab, struct command *command)
{
    for (char *const *arg = command->args; *arg; arg++) {
        if (equal(*arg, "--early") || equal(*arg, "--late"))
            *(equal(*arg, "--early") ? &fstab->early : &fstab->late) = true;
        else if (arg == command->args)
            fstab->path = *arg;
        else
            return fail(&command->why, "'%s' is no option; read rc files with 'import'", *arg);
    }
    errno = os_read_file(fstab->path, &fstab->text, NULL);
    if (errno)
        return fail_errno(&command->why, "cannot read %s", fstab->path);
    size_t most = 1;
    for (const char *c = fstab->text; *c; c++)
        most += *c == '\n';
    fstab->lines = calloc(most, sizeof(*fstab->lines));
    if (!fstab->lines)
        return fail_memory(&command->why);

    unsigned number = 1;
    for (char *rest = fstab->text, *text; (text = next_line(&rest)); number++) {
        struct fstab_line *line = &fstab->lines[fstab->count];
        struct failure why;
        if (!*text || *text == '#')
            continue;
        if (!rc_parse_fstab_line(text, &line->entry, &why))
            return fail(&command->why, "%s:%u: %s", fstab->path, number, why.text);
        line->number = number;
        fstab->count += is_selected(fstab, command->word, &line->entry);
    }
    return true;
}

static bool apply_entry(enum rc_word word, const struct rc_fstab_entry *entry, struct failure *why)
{
    const struct rc_mount *what = &entry->mount;
    if (word == CMD_UMOUNT_ALL)
        return unmount(what->target, why) || why->error == EINVAL; /* it was not mounted */
    /* Going on without verity or encryption would give less protection than was asked for. */
    if (entry->unsupported)
        return fail(why, "'%s' is not supported here, so %s is left out", entry->unsupported,
                    what->target);
    if (word == CMD_SWAPON_ALL)
        return swapon(what->source, 0) == 0 || fail_errno(why, "cannot swap to %s", what->source);
    return mount_one(what, why);
}

static enum outcome apply_fstab(const struct fstab *fstab, struct command *command)
{
    bool backwards = command->word == CMD_UMOUNT_ALL;
    for (size_t i = 0; !backwards && i < fstab->count; i++) {
        if (must_wait(&fstab->lines[i].entry.mount, command))
            return NOT_YET;
    }
    /* Neighbouring lines for one mount point are alternatives: the first that works is enough. */
    unsigned failures = 0;
    const char *mounted = "";
    for (size_t i = 0; i < fstab->count; i++) {
        const struct fstab_line *line = &fstab->lines[backwards ? fstab->count - 1 - i : i];
        const char *target = line->entry.mount.target;
        struct failure why;
        if (command->word == CMD_MOUNT_ALL && equal(target, mounted))
            continue;
        if (apply_entry(command->word, &line->entry, &why)) {
            mounted = target;
            continue;
        }
        bool excused =
            line->entry.may_fail || (command->word == CMD_MOUNT_ALL && i + 1 < fstab->count &&
                                     equal(target, line[1].entry.mount.target));
        log_at(excused ? LEVEL_INFO : LEVEL_ERROR, (struct rc_place){fstab->path, line->number},
               "%s", why.text);
        failures += !excused;
    }
    return outcome_of(!failures ||
                      fail(&command->why, "%u of the lines of %s failed", failures, fstab->path));
}

enum outcome mounts_run_command(struct command *command)
{
    if (command->word == CMD_UMOUNT)
        return outcome_of(unmount(command->args[0], &command->why));
    if (command->word == CMD_MOUNT) {
        struct rc_mount what;
        if (!rc_parse_mount(command->args, &what, &command->why))
            return FAILED;
        return must_wait(&what, command) ? NOT_YET : outcome_of(mount_one(&what, &command->why));
    }
    struct fstab fstab = {.path = "/etc/fstab"};
    enum outcome outcome = read_fstab(&fstab, command) ? apply_fstab(&fstab, command) : FAILED;
    free(fstab.text);
    free(fstab.lines);
    return outcome;
}
