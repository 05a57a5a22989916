/* usage: file_labels_driver FILE_CONTEXTS < lines of "OCTAL_MODE PATH"; prints a context for each.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "linux/file_labels.h"

static bool print_context(const char *context)
{
    return printf("validated %s\n", context) > 0;
}

int main(int argc, char **argv)
{
    struct file_labels_error error = {0, "usage"};
    struct file_labels *labels = argc == 2 ? file_labels_load(argv[1], &error) : NULL;
    char line[8192];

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
