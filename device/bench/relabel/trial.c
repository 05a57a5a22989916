/*
 * usage: relabel-trial ROOT FILES_EACH [DIRECTORY=CONTEXT]... -- COMMAND...
 *
 * Makes a fresh tree, times COMMAND, then checks and removes the tree. Prints
 * "nanoseconds N files N wrong N".
 */
#include <err.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <time.h>
#include <unistd.h>

struct tree {
    const char *root;
    long files_each;
    char **directories;
    int directory_count;
    long files, wrong;
};

/* Of file number `file` in a DIRECTORY=CONTEXT; of the directory itself if `file` is negative. */
static const char *path_of(const struct tree *tree, const char *directory, long file)
{
    static char path[PATH_MAX];
    int length = (int)strcspn(directory, "=");

    (void)snprintf(path, sizeof(path), file < 0 ? "%s/%.*s" : "%s/%.*s/%ld", tree->root, length,
                   directory, file);
    return path;
}

static void make(const struct tree *tree)
{
    if (mkdir(tree->root, 0700))
        err(1, "%s", tree->root);
    for (int d = 0; d < tree->directory_count; d++) {
        for (long file = -1; file < tree->files_each; file++) {
            const char *path = path_of(tree, tree->directories[d], file);

            if (file < 0 ? mkdir(path, 0700) : mknod(path, S_IFREG | 0600, 0))
                err(1, "%s", path);
        }
    }
}

static void check_and_remove(struct tree *tree)
{
    for (int d = 0; d < tree->directory_count; d++) {
        const char *wanted = strchr(tree->directories[d], '=');

        for (long file = tree->files_each - 1; file >= -1; file--) {
            const char *path = path_of(tree, tree->directories[d], file);
            char label[256] = "";

            lgetxattr(path, "security.selinux", label, sizeof(label) - 1);
            tree->files++;
            tree->wrong += !wanted || strcmp(label, wanted + 1) != 0;
            if (remove(path))
                err(1, "%s", path);
        }
    }
    if (rmdir(tree->root))
        err(1, "%s", tree->root);
}

static long long now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

static int run(char **command)
{
    int status;
    pid_t child = fork();

    if (child == 0) {
        dup2(STDERR_FILENO, STDOUT_FILENO);
        execv(command[0], command);
        err(127, "%s", command[0]);
    }
    if (child < 0 || waitpid(child, &status, 0) < 0)
        err(1, "%s", command[0]);
    return status;
}

int main(int argc, char **argv)
{
    int end = 3;

    while (end < argc && strcmp(argv[end], "--") != 0)
        end++;
    if (end + 1 >= argc)
        errx(2, "usage: ROOT FILES_EACH [DIRECTORY=CONTEXT]... -- COMMAND...");

    struct tree tree = {argv[1], strtol(argv[2], NULL, 10), argv + 3, end - 3, 0, 0};
    make(&tree);
    long long start = now();
    int status = run(argv + end + 1);
    long long elapsed = now() - start;
    check_and_remove(&tree);
    printf("nanoseconds %lld files %ld wrong %ld\n", elapsed, tree.files, tree.wrong);
    return status != 0;
}
