/* The walk goes by descriptor and holds one at a time. By path, as nftw() goes, an app could nest
 * beyond PATH_MAX, or have another swap a directory for a link under it. */
#include "installd/tree.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct walk {
    DIR *here;
    ino_t *trail; /* the directories from the top down to `here` */
    size_t depth, room;
};

/* Fails with ENOTEMPTY for a directory that must be entered first. */
static bool remove_leaf(int parent, const char *name)
{
    return unlinkat(parent, name, 0) == 0 || errno == ENOENT ||
           (errno == EISDIR && unlinkat(parent, name, AT_REMOVEDIR) == 0);
}

static bool move_to(struct walk *walk, const char *name, ino_t *inode)
{
    int from = walk->here ? dirfd(walk->here) : AT_FDCWD;
    int fd = openat(from, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return false;
    struct stat status;
    DIR *next = fstat(fd, &status) == 0 ? fdopendir(fd) : NULL;
    if (!next) {
        close(fd);
        return false;
    }
    if (walk->here)
        closedir(walk->here);
    walk->here = next;
    *inode = status.st_ino;
    return true;
}

static bool descend(struct walk *walk, const char *name)
{
    if (walk->depth == walk->room) {
        walk->room = 2 * walk->room + 16;
        ino_t *larger = reallocarray(walk->trail, walk->room, sizeof(*larger));
        if (!larger)
            return false;
        walk->trail = larger;
    }
    return move_to(walk, name, &walk->trail[walk->depth++]);
}

/* If `here` was moved meanwhile, ".." leads out of the tree. */
static bool ascend(struct walk *walk)
{
    if (--walk->depth == 0)
        return true;
    ino_t parent;
    if (!move_to(walk, "..", &parent))
        return false;
    errno = ESTALE;
    return parent == walk->trail[walk->depth - 1];
}

/* Clears `here` up to its first full directory and enters that, or clears all and goes back up. */
static bool step(struct walk *walk)
{
    bool progressed = false;
    for (const struct dirent *entry; (entry = readdir(walk->here));) {
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0)
            continue;
        if (!remove_leaf(dirfd(walk->here), entry->d_name))
            return errno == ENOTEMPTY && descend(walk, entry->d_name);
        progressed = true;
    }
    /* One that is full and lists nothing would be entered for ever. */
    errno = ENOTEMPTY;
    return progressed && ascend(walk);
}

bool remove_tree(const char *path)
{
    if (remove_leaf(AT_FDCWD, path))
        return true;
    struct walk walk = {0};
    bool going = errno == ENOTEMPTY && descend(&walk, path);
    while (going && walk.depth > 0)
        going = step(&walk);
    int error = errno;
    if (walk.here)
        closedir(walk.here);
    free(walk.trail);
    errno = error;
    return going && rmdir(path) == 0;
}
