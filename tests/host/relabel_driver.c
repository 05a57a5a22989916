/* usage: relabel_driver WORKERS FILE_CONTEXTS ROOT PATH; prints what a relabel would do. */
#include <stdio.h>
#include <stdlib.h>

#include "cmd/relabel_pool.h"

static void print_change(void *data, const char *path, const char *from, const char *to)
{
    (void)data, (void)from;
    printf("%s\t%s\n", path, to);
}

static void print_failure(void *data, const char *path, const char *cause)
{
    (void)data;
    printf("%s\tfailed: %s\n", path, cause);
}

int main(int argc, char **argv)
{
    struct file_labels_error error;
    struct file_labels *labels = argc == 5 ? file_labels_load(argv[2], &error) : NULL;

    if (!labels)
        return 2;
    struct relabel job = {
        .labels = labels,
        .recursive = true,
        .dry_run = true,
        .root = argv[3],
        .changed = print_change,
        .failed = print_failure,
    };
    bool succeeded = relabel_in_parallel(&job, argv[4], strtoul(argv[1], NULL, 10));
    file_labels_free(labels);
    return succeeded ? 0 : 3;
}
