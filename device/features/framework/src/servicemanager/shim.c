/* What AOSP's service_manager.c needs from Android: /service_contexts and a log for denials. */
#include <selinux/android.h>

#include <errno.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <syslog.h>

#define SERVICE_CONTEXTS "/service_contexts"

/* A list of the file's lines, last first, so that a device's lines override the product's. */
struct selabel_handle {
    struct selabel_handle *next;
    char name[128];
    char context[128];
};

void selabel_close(struct selabel_handle *handle)
{
    while (handle) {
        struct selabel_handle *next = handle->next;
        free(handle);
        handle = next;
    }
}

static bool add_line(struct selabel_handle **list, char *line)
{
    line[strcspn(line, "#")] = '\0';
    struct selabel_handle entry = {.next = *list};
    char extra;
    int fields = sscanf(line, "%127s %127s %c", entry.name, entry.context, &extra);
    if (fields == EOF)
        return true;

    struct selabel_handle *copy = fields == 2 ? malloc(sizeof(*copy)) : NULL;
    if (!copy)
        return false;
    *copy = entry;
    *list = copy;
    return true;
}

struct selabel_handle *selinux_android_service_context_handle(void)
{
    FILE *file = fopen(SERVICE_CONTEXTS, "re");
    if (!file) {
        syslog(LOG_ERR, SERVICE_CONTEXTS ": %s", strerror(errno));
        return NULL;
    }

    struct selabel_handle *list = NULL;
    char *line = NULL;
    size_t capacity = 0;
    for (int number = 1; getline(&line, &capacity, file) >= 0; number++) {
        if (!add_line(&list, line)) {
            syslog(LOG_ERR, SERVICE_CONTEXTS ":%d: expected NAME CONTEXT", number);
            selabel_close(list);
            list = NULL;
            break;
        }
    }
    free(line);
    fclose(file);
    return list;
}

static const struct selabel_handle *find(const struct selabel_handle *list, const char *name)
{
    while (list && strcmp(list->name, name) != 0)
        list = list->next;
    return list;
}

int selabel_lookup(struct selabel_handle *handle, char **con, const char *key, int type)
{
    (void)type;
    const struct selabel_handle *entry = find(handle, key);
    if (!entry)
        entry = find(handle, "*");
    *con = entry ? strdup(entry->context) : NULL;
    return *con ? 0 : -1;
}

int selinux_log_callback(int type, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vsyslog(type == SELINUX_AVC || type == SELINUX_ERROR ? LOG_WARNING : LOG_INFO, format, args);
    va_end(args);
    return 0;
}
