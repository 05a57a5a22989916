#include "linux/second_names.h"

#include "linux/files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>

#define MAX_DEPTH 256

/* The first pass lists the inode number of each name; the second looks up those listed twice. */
struct scan {
    ino_t *inodes;
    size_t count, room;
    bool second_pass;
    int error;
};

static int compare(const void *left, const void *right)
{
    ino_t a = *(const ino_t *)left, b = *(const ino_t *)right;
    return (a > b) - (a < b);
}

static void note(struct scan *scan, ino_t inode)
{
    if (scan->count == scan->room) {
        size_t room = 2 * scan->room + 64;
        ino_t *grown = realloc(scan->inodes, room * sizeof(*grown));
        if (!grown) {
            scan->error = ENOMEM;
            return;
        }
        scan->inodes = grown;
        scan->room = room;
    }
    scan->inodes[scan->count++] = inode;
}

static void walk(struct scan *scan, int parent, const char *name, unsigned depth)
{
    int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *directory = fd < 0 ? NULL : fdopendir(fd);
    if (!directory) {
        scan->error = errno;
        close_quietly(fd);
        return;
    }
    for (const struct dirent *entry; (entry = readdir(directory));) {
        if (equal(entry->d_name, ".") || equal(entry->d_name, ".."))
            continue;
        ino_t inode = entry->d_ino;
        if (entry->d_type == DT_DIR && depth == MAX_DEPTH)
            scan->error = ENAMETOOLONG;
        else if (entry->d_type == DT_DIR)
            walk(scan, fd, entry->d_name, depth + 1);
        else if (!scan->second_pass)
            note(scan, inode);
        else if (bsearch(&inode, scan->inodes, scan->count, sizeof(inode), compare))
            close_quietly(openat(fd, entry->d_name, O_PATH | O_NOFOLLOW | O_CLOEXEC));
    }
    closedir(directory);
}

static void keep_repeated(struct scan *scan)
{
    size_t kept = 0;
    if (scan->count)
        qsort(scan->inodes, scan->count, sizeof(*scan->inodes), compare);
    for (size_t i = 1; i < scan->count; i++) {
        if (scan->inodes[i] == scan->inodes[i - 1])
            scan->inodes[kept++] = scan->inodes[i];
    }
    scan->count = kept;
}

bool look_up_second_names(const char *root, struct failure *why)
{
    struct scan scan = {0};
    walk(&scan, AT_FDCWD, root, 0);
    keep_repeated(&scan);
    scan.second_pass = true;
    if (scan.count)
        walk(&scan, AT_FDCWD, root, 0);
    free(scan.inodes);
    errno = scan.error;
    return !scan.error || fail_errno(why, "cannot search all of %s for files with two names", root);
}
