#include "core/property_files.h"

#include "core/init.h"
#include "core/log.h"
#include "rc/bounds.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Returns false only if a good property could not be stored. */
static bool restore(struct init *init, struct rc_place place, const char *name, const char *value,
                    enum property_origin origin, struct failure *why)
{
    enum property_result result = property_restore(init, name, value, origin, why);
    if (result != PROPERTY_OK)
        log_at(LEVEL_ERROR, place, "%s", why->text);
    return result != PROPERTY_FAILED;
}

static bool cannot_read(const char *path, int error, struct failure *why)
{
    errno = error;
    return fail_errno(why, "cannot read %s", path);
}

bool properties_load_file(struct init *init, const char *path, struct failure *why)
{
    char *text;
    int error = os_read_file(path, &text, NULL);
    if (error)
        return error == ENOENT || cannot_read(path, error, why);
    bool stored = true;
    struct rc_place place = {path, 0};
    for (char *rest = text, *line; stored && (line = next_line(&rest));) {
        place.line++;
        if (!*line || *line == '#')
            continue;
        char *value = strchr(line, '=');
        if (value)
            *value++ = '\0';
        const char *name = next_line(&line);
        if (name && value)
            stored = restore(init, place, name, value + strspn(value, " \t"), BY_FILE, why);
        else
            log_at(LEVEL_ERROR, place, "expected NAME=VALUE");
    }
    free(text);
    /* They decide what the kernel's command line and `initctl load` may do. */
    property_pin(init, "ro.build.type");
    property_pin(init, "ro.debuggable");
    return stored;
}

/* Cuts off the next parameter. As in the kernel, quotes protect blanks and are dropped. */
static char *next_parameter(char **rest)
{
    char *start = *rest + strspn(*rest, " \t\n");
    if (!*start)
        return NULL;
    char *in = start, *out = start;
    for (bool quoted = false; *in && (quoted || !strchr(" \t\n", *in)); in++) {
        if (*in == '"')
            quoted = !quoted;
        else
            *out++ = *in;
    }
    *rest = *in ? in + 1 : in;
    *out = '\0';
    return start;
}

bool properties_load_command_line(struct init *init, struct failure *why)
{
    static const struct rc_place place = {"/proc/cmdline", 1};
    char *text;
    int error = os_read_file(place.file, &text, NULL);
    if (error)
        return cannot_read(place.file, error, why);
    bool stored = true;
    for (char *rest = text, *parameter; stored && (parameter = next_parameter(&rest));) {
        const char *key = after_prefix(parameter, "androidboot.");
        char *value = strchr(parameter, '=');
        if (!key || !value)
            continue;
        *value++ = '\0';
        char name[PROPERTY_MAX_NAME + 2];
        snprintf(name, sizeof(name), "ro.boot.%s", key);
        stored = restore(init, place, name, value, BY_SETTING, why);
        /* Scripts import /init.${ro.hardware}.rc, so it must not change afterwards. */
        if (stored && equal(key, "hardware") && !*property_get(init, "ro.hardware"))
            stored = restore(init, place, "ro.hardware", value, BY_SETTING, why);
    }
    free(text);
    for (size_t i = 0; stored && i < COUNT_OF(rc_boot_properties); i++) {
        const struct rc_boot_property *each = &rc_boot_properties[i];
        const char *given = property_get(init, each->origin);
        if (!*property_get(init, each->name) && (*given || each->fallback))
            stored = restore(init, place, each->name, *given ? given : each->fallback,
                             *given ? BY_MIRROR : BY_FALLBACK, why);
    }
    return stored;
}

static void load_persistent(struct init *init, const char *name)
{
    char path[sizeof(PERSISTENT_DIRECTORY "/") + PROPERTY_MAX_NAME];
    snprintf(path, sizeof(path), PERSISTENT_DIRECTORY "/%s", name);
    char *value;
    struct failure why;
    int error = os_read_file(path, &value, NULL);
    if (error) {
        log_line(LEVEL_ERROR, "cannot read %s: %s", path, strerror(error));
        return;
    }
    restore(init, (struct rc_place){path, 1}, name, value, BY_SETTING, &why);
    free(value);
}

bool properties_load_persistent(struct init *init, struct failure *why)
{
    /* Even if this fails: a client is then told that its value was not saved. */
    init->properties.persisting = true;
    char *names;
    size_t size;
    int error = os_list_files(PERSISTENT_DIRECTORY, &names, &size);
    if (error)
        return cannot_read(PERSISTENT_DIRECTORY, error, why);
    for (size_t at = 0; at < size; at += strlen(names + at) + 1) {
        if (after_prefix(names + at, "persist."))
            load_persistent(init, names + at);
    }
    free(names);
    return property_restore(init, "ro.persistent_properties.ready", "true", BY_SETTING, why) !=
           PROPERTY_FAILED;
}
