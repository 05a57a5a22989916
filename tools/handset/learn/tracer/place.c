/* Resolves a path as the kernel will for another process, and notes each link on the way. */
#include "tracer.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

enum {
    MAX_LINKS = 40,
    PROC_PATH_MAX = 64
};

/* Cuts a context of `length` bytes down to its type, in place. */
static bool keep_type(char context[TYPE_MAX], ssize_t length)
{
    context[length > 0 ? length : 0] = '\0';
    const char *colon = strrchr(context, ':');
    const char *type = colon ? colon + 1 : "?";
    memmove(context, type, strlen(type) + 1);
    return colon != NULL;
}

bool domain_of(pid_t pid, char type[TYPE_MAX])
{
    char path[PROC_PATH_MAX];
    (void)snprintf(path, sizeof path, "/proc/%d/attr/current", pid);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return keep_type(type, 0);
    ssize_t length = read(fd, type, TYPE_MAX - 1);
    close(fd);
    return keep_type(type, length);
}

static char kind_of(const char *path)
{
    struct stat status;
    if (lstat(path, &status) < 0)
        return 0;
    return "?pc?d?b?f?l?s???"[(status.st_mode & S_IFMT) >> 12];
}

static void drop_last_name(char *path)
{
    char *slash = strrchr(path, '/');
    slash[slash == path] = '\0';
}

void place_describe(struct place *place)
{
    char path[PATH_MAX];
    memcpy(path, place->path, sizeof path);
    place->kind = kind_of(path);
    while (!place->kind && path[1] && !kind_of(path))
        drop_last_name(path);
    keep_type(place->type, lgetxattr(path, "security.selinux", place->type, TYPE_MAX - 1));
}

static bool read_link(const char *link, char target[PATH_MAX])
{
    ssize_t length = readlink(link, target, PATH_MAX - 1);
    target[length > 0 ? length : 0] = '\0';
    return length > 0;
}

static bool read_proc_link(pid_t pid, const char *name, char target[PATH_MAX])
{
    char link[PROC_PATH_MAX];
    (void)snprintf(link, sizeof link, "/proc/%d/%s", pid, name);
    return read_link(link, target) && target[0] == '/';
}

bool place_of_link(struct place *place, pid_t pid, const char *link)
{
    if (!read_proc_link(pid, link, place->path))
        return false;
    place_describe(place);
    return place->kind != 0;
}

bool place_of_fd(struct place *place, pid_t pid, int fd)
{
    char link[PROC_PATH_MAX];
    (void)snprintf(link, sizeof link, "fd/%d", fd);
    return place_of_link(place, pid, fd == AT_FDCWD ? "cwd" : link);
}

static bool append_name(char path[PATH_MAX], const char *name)
{
    size_t used = path[1] ? strlen(path) : 0;
    return (size_t)snprintf(path + used, PATH_MAX - used, "/%s", name) < PATH_MAX - used;
}

/* Puts the target of the link at `place` in front of `rest`, and goes back to where it starts. */
static bool follow_link(struct place *place, pid_t pid, const char *root, const char *rest,
                        char pending[PATH_MAX])
{
    char target[PATH_MAX];
    bool in_proc = strncmp(place->path, "/proc/", strlen("/proc/")) == 0;
    place_describe(place);
    record_place("r", place);
    if (strcmp(place->path, "/proc/self") == 0 || strcmp(place->path, "/proc/thread-self") == 0)
        (void)snprintf(target, sizeof target, "%d", pid);
    else if (!read_link(place->path, target) || (in_proc && strstr(target, ":[")))
        return false; /* a pipe or a socket, which has no path */

    if (target[0] == '/')
        (void)snprintf(place->path, PATH_MAX, "%s", in_proc ? "/" : root);
    else
        drop_last_name(place->path);
    size_t used = strlen(target);
    if (rest && (size_t)snprintf(target + used, PATH_MAX - used, "/%s", rest) >= PATH_MAX - used)
        return false;
    memcpy(pending, target, PATH_MAX);
    return true;
}

bool place_of_path(struct place *place, pid_t pid, int dirfd, const char *path, bool follow)
{
    char root[PATH_MAX];
    char pending[PATH_MAX];
    if (!read_proc_link(pid, "root", root))
        return false;
    if (path[0] == '/')
        memcpy(place->path, root, sizeof root);
    else if (!place_of_fd(place, pid, dirfd))
        return false;

    (void)snprintf(pending, sizeof pending, "%s", path);
    int links = 0;
    for (char *rest = pending; rest;) {
        const char *name = strsep(&rest, "/");
        if (strcmp(name, "..") == 0) {
            if (strcmp(place->path, root) != 0)
                drop_last_name(place->path);
        } else if (name[0] && strcmp(name, ".") != 0) {
            if (!append_name(place->path, name))
                return false;
            if ((rest || follow) && kind_of(place->path) == 'l') {
                if (++links > MAX_LINKS || !follow_link(place, pid, root, rest, pending))
                    return false;
                rest = pending;
            }
        }
    }
    place_describe(place);
    return true;
}
