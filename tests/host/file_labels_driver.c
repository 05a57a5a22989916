/*
 * usage: file_labels_driver FILE_CONTEXTS N < lines of "OCTAL_MODE PATH"
 * Prints a context for each line. Allocation number N fails; 0 is none.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "linux/file_labels.h"

static long allocations_left;

void *__real_calloc(size_t count, size_t size);
void *__real_realloc(void *old, size_t size);

void *__wrap_calloc(size_t count, size_t size)
{
    return --allocations_left == 0 ? NULL : __real_calloc(count, size);
}

void *__wrap_realloc(void *old, size_t size)
{
    return --allocations_left == 0 ? NULL : __real_realloc(old, size);
}

static bool print_context(const char *context)
{
    return printf("validated %s\n", context) > 0;
}

int main(int argc, char **argv)
{
    struct file_labels_error error;
    char line[8192];

    if (argc != 3)
        return 2;
    allocations_left = strtol(argv[2], NULL, 10);
    struct file_labels *labels = file_labels_load(argv[1], &error);
    if (!labels) {
        printf("%u: %s\n", error.line, error.cause);
        return 3;
    }
    while (fgets(line, sizeof(line), stdin)) {
        char *path;
        mode_t mode = strtoul(line, &path, 8);

        path[strcspn(path, "\n")] = '\0';
        const char *context = file_labels_lookup(labels, path + 1, mode);
        puts(context ? context : "None");
    }
    file_labels_validate(labels, print_context, &error);
    file_labels_free(labels);
    return 0;
}
