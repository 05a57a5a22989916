#include "linux/file_commands.h"

#include "linux/decisions.h"
#include "linux/files.h"
#include "linux/policy.h"
#include "rc/values.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define OPEN_FLAGS (O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY)
#define MAX_COPY_BYTES (64 << 20)

static bool change_mode(const char *path, unsigned mode, struct failure *why)
{
    if (fchmodat(AT_FDCWD, path, mode, AT_SYMLINK_NOFOLLOW) == 0)
        return true;
    return errno == EOPNOTSUPP ? fail(why, "%s is a symbolic link, or has no mode to set", path)
                               : fail_errno(why, "cannot set the mode of %s", path);
}

static bool change_owner(const char *path, struct owner owner, struct failure *why)
{
    return lchown(path, owner.uid, owner.gid) == 0 ||
           fail_errno(why, "cannot set the owner of %s", path);
}

/* Changes only what differs, which spares flash a write at each boot. */
bool set_owner_and_mode(const char *path, struct owner owner, unsigned mode, struct failure *why)
{
    struct stat status;
    if (lstat(path, &status) != 0)
        return fail_errno(why, "cannot find %s", path);
    bool moves = status.st_uid != owner.uid || status.st_gid != owner.gid;
    if (moves && !change_owner(path, owner, why))
        return false;
    bool may_have_lost_bits = moves && (mode & (S_ISUID | S_ISGID));
    return ((status.st_mode & 07777) == mode && !may_have_lost_bits) ||
           change_mode(path, mode, why);
}

/* Leaves in `status` what was there already, or what it made. */
static bool ensure_directory(const char *path, unsigned mode, struct stat *status,
                             struct failure *why)
{
    if (lstat(path, status) == 0)
        return S_ISDIR(status->st_mode) || fail(why, "%s exists, and is no directory", path);
    if (!policy_begin_creating(path, S_IFDIR, why))
        return false;
    int made = mkdir(path, mode);
    policy_end_creating();
    return (made == 0 && lstat(path, status) == 0) || fail_errno(why, "cannot make %s", path);
}

bool make_parents(const char *path, struct failure *why)
{
    char parent[PATH_MAX];
    struct stat status;
    snprintf(parent, sizeof(parent), "%s", path);
    for (char *slash = parent; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        if (!ensure_directory(parent, 0755, &status, why))
            return false;
    }
    return true;
}

bool make_directories(const char *path, unsigned mode, struct failure *why)
{
    char part[PATH_MAX];
    struct stat status;
    snprintf(part, sizeof(part), "%s/", path);
    for (char *slash = part; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        if (stat(part, &status) != 0 && !ensure_directory(part, mode, &status, why))
            return false;
    }
    return true;
}

static bool make_directory(char *const *args, struct failure *why)
{
    struct rc_mkdir wanted;
    struct owner owner = {0};
    struct stat status;
    if (!rc_parse_mkdir(args, &wanted, why) ||
        !find_owner(wanted.user, wanted.group, &owner, why) ||
        !ensure_directory(wanted.path, wanted.mode, &status, why))
        return false;
    if (!wanted.user)
        owner.uid = status.st_uid;
    if (!wanted.group)
        owner.gid = status.st_gid;
    return !wanted.has_mode || set_owner_and_mode(wanted.path, owner, wanted.mode, why);
}

bool make_symlink(const char *target, const char *path, struct failure *why)
{
    if (!policy_begin_creating(path, S_IFLNK, why))
        return false;
    int made = symlink(target, path);
    policy_end_creating();
    if (made == 0)
        return true;
    fail_errno(why, "cannot make the link %s", path);
    char present[PATH_MAX] = "";
    return why->error == EEXIST && readlink(path, present, sizeof(present) - 1) > 0 &&
           equal(present, target);
}

int open_for_writing(const char *path, unsigned mode, struct failure *why)
{
    int fd = open(path, O_WRONLY | O_TRUNC | OPEN_FLAGS);
    /* Trying to create a setting that this kernel lacks would only earn a misleading denial. */
    if (fd < 0 && errno == ENOENT && !after_prefix(path, "/proc/") &&
        !after_prefix(path, "/sys/")) {
        if (!policy_begin_creating(path, S_IFREG, why))
            return -1;
        fd = open(path, O_WRONLY | O_CREAT | O_EXCL | OPEN_FLAGS, mode);
        policy_end_creating();
    }
    if (fd < 0) {
        fail_errno(why, "cannot open %s", path);
        explain_refused_open(path, O_WRONLY, why);
    }
    return fd;
}

static bool write_text(const char *path, const char *text, struct failure *why)
{
    int fd = open_for_writing(path, 0600, why);
    if (fd < 0)
        return false;
    bool written = write_all(fd, text, strlen(text)) || fail_errno(why, "cannot write %s", path);
    close(fd);
    return written;
}

static bool copy_bytes(int in, int out)
{
    char block[4096];
    for (size_t total = 0; total <= MAX_COPY_BYTES;) {
        ssize_t got = read(in, block, sizeof(block));
        if (got <= 0)
            return got == 0;
        if (!write_all(out, block, got))
            return false;
        total += got;
    }
    errno = EFBIG; /* /dev/zero has no end */
    return false;
}

/* One write for each line, as files in /sys and /proc want it. */
static bool copy_lines(const char *from, int out)
{
    char *text;
    errno = os_read_file(from, &text, NULL);
    bool copied = errno == 0;
    for (char *rest = text, *line; copied && (line = next_field(&rest, "\r\n"));)
        copied = write_all(out, line, strlen(line));
    free(text);
    return copied;
}

static bool copy_file(const char *from, const char *to, bool per_line, struct failure *why)
{
    struct stat source, target;
    int in = open(from, O_RDONLY | OPEN_FLAGS), out = -1;
    if (in < 0 || fstat(in, &source) != 0)
        fail_errno(why, "cannot open %s", from);
    else if (S_ISDIR(source.st_mode))
        fail(why, "%s is a directory", from);
    else if (source.st_mode & (S_IWGRP | S_IWOTH))
        fail(why, "%s is not trusted: its group or others may write it", from);
    else if (lstat(to, &target) == 0 && target.st_dev == source.st_dev &&
             target.st_ino == source.st_ino)
        fail(why, "%s and %s are the same file", from, to);
    else
        out = open_for_writing(to, 0600, why);
    bool copied = out >= 0 && ((per_line ? copy_lines(from, out) : copy_bytes(in, out)) ||
                               fail_errno(why, "cannot copy %s to %s", from, to));
    close_quietly(in);
    close_quietly(out);
    return copied;
}

bool file_run_command(struct command *command)
{
    char *const *args = command->args;
    struct failure *why = &command->why;
    struct owner owner = {(uid_t)-1, (gid_t)-1};
    unsigned mode;
    switch (command->word) {
    case CMD_CHMOD:
        return rc_parse_mode(args[0], &mode, why) && change_mode(args[1], mode, why);
    case CMD_CHOWN:
        return find_owner(args[0], args[2] ? args[1] : NULL, &owner, why) &&
               change_owner(args[2] ? args[2] : args[1], owner, why);
    case CMD_COPY:
    case CMD_COPY_PER_LINE:
        return copy_file(args[0], args[1], command->word == CMD_COPY_PER_LINE, why);
    case CMD_MKDIR:
        return make_directory(args, why);
    case CMD_RM:
        return unlink(args[0]) == 0 || errno == ENOENT ||
               fail_errno(why, "cannot remove %s", args[0]);
    case CMD_RMDIR:
        return rmdir(args[0]) == 0 || errno == ENOENT ||
               fail_errno(why, "cannot remove %s", args[0]);
    case CMD_SYMLINK:
        return make_symlink(args[0], args[1], why);
    default:
        return write_text(args[0], args[1], why);
    }
}
