#include "core/properties.h"

#include "core/init.h"
#include "rc/bounds.h"
#include "rc/values.h"

#include <stdlib.h>
#include <string.h>

const char *property_get(struct init *init, const char *name)
{
    const struct property *property = table_find(&init->properties.by_name, name);
    return property ? property->value : "";
}

static const char *get_for_expansion(void *init, const char *name)
{
    const struct property *property = table_find(&((struct init *)init)->properties.by_name, name);
    return property && property->origin != BY_FALLBACK ? property->value : NULL;
}

struct rc_properties properties_for_expansion(struct init *init)
{
    return (struct rc_properties){get_for_expansion, init};
}

enum property_result property_check(const char *name, const char *value, struct failure *why)
{
    if (!rc_check_property_name(name, why))
        return PROPERTY_BAD_NAME;
    size_t limit = after_prefix(name, "ro.") ? PROPERTY_MAX_READ_ONLY_VALUE : PROPERTY_MAX_VALUE;
    if (strlen(value) > limit) {
        fail(why, "the value of %s is longer than the limit of %zu bytes", name, limit);
        return PROPERTY_BAD_VALUE;
    }
    for (size_t length; *value; value += length) {
        length = utf8_length(value);
        if (length == 0) {
            fail(why, "the value of %s is not UTF-8", name);
            return PROPERTY_BAD_VALUE;
        }
    }
    return PROPERTY_OK;
}

static void add(struct properties *properties, struct property *property, const char *name)
{
    size_t size = strlen(name) + 1;
    property->entry.name = memcpy(property->name, name, size);
    property->next = properties->all;
    properties->all = property;
    properties->bytes += sizeof(*property) + size;
    table_add(&properties->by_name, &property->entry);
}

/* Memory, flash and the triggers all see the new value, or none of them does. */
static enum property_result store(struct init *init, const char *name, const char *value,
                                  enum property_origin origin, bool save, struct failure *why)
{
    struct properties *properties = &init->properties;
    struct property *known = table_find(&properties->by_name, name);
    bool is_firm =
        known && known->origin >= BY_FILE && !(known->origin == BY_FILE && origin == BY_FILE);
    if (is_firm && after_prefix(name, "ro.")) {
        fail(why, "%s is read-only, and set already", name);
        return PROPERTY_READ_ONLY;
    }

    struct property *property = known ? known : calloc(1, sizeof(*property) + strlen(name) + 1);
    char *copy = strdup(value);
    struct event *change = NULL;
    bool ready = property && copy;
    if (!ready)
        fail_memory(why);
    if (!ready || !queue_prepare_change(init, name, value, &change, why) ||
        (save && !os_replace_file(PERSISTENT_DIRECTORY, name, value, why))) {
        if (!known)
            free(property);
        free(copy);
        free(change);
        return PROPERTY_FAILED;
    }

    if (known)
        properties->bytes -= strlen(known->value);
    else
        add(properties, property, name);
    free(property->value);
    property->value = copy;
    property->origin = origin;
    properties->bytes += strlen(copy);
    if (change)
        queue_append(init, change);
    return PROPERTY_OK;
}

static bool control(struct init *init, const char *verb, const char *name, struct failure *why)
{
    int index = word_index("start stop restart", verb);
    if (index < 0)
        return fail(why, "ctl.%s is none of ctl.start, ctl.stop and ctl.restart", verb);
    struct service *service = service_find(init, name, why);
    if (!service)
        return false;
    if (equal(verb, "stop")) {
        service_stop(init, service);
        return true;
    }
    return equal(verb, "start") ? service_start(init, service, why)
                                : service_restart(init, service, why);
}

enum property_result property_set(struct init *init, const char *name, const char *value,
                                  struct failure *why)
{
    enum property_result result = property_check(name, value, why);
    if (result != PROPERTY_OK)
        return result;
    const char *verb = after_prefix(name, "ctl.");
    if (verb)
        return control(init, verb, value, why) ? PROPERTY_OK : PROPERTY_CONTROL_FAILED;
    if (equal(name, "sys.powerctl")) {
        if (!shutdown_request(init, value, why))
            return PROPERTY_BAD_VALUE;
        /* For the shutdown actions; it goes on regardless. */
        store(init, name, value, BY_SETTING, false, why);
        return PROPERTY_OK;
    }
    bool save = init->properties.persisting && after_prefix(name, "persist.");
    return store(init, name, value, BY_SETTING, save, why);
}

enum property_result property_restore(struct init *init, const char *name, const char *value,
                                      enum property_origin origin, struct failure *why)
{
    if (after_prefix(name, "ctl.") || equal(name, "sys.powerctl")) {
        fail(why, "%s cannot be set from a file", name);
        return PROPERTY_DENIED;
    }
    enum property_result result = property_check(name, value, why);
    return result == PROPERTY_OK ? store(init, name, value, origin, false, why) : result;
}

void property_pin(struct init *init, const char *name)
{
    struct property *property = table_find(&init->properties.by_name, name);
    if (property)
        property->origin = BY_SETTING;
}

void properties_free(struct init *init)
{
    while (init->properties.all) {
        struct property *property = init->properties.all;
        init->properties.all = property->next;
        free(property->value);
        free(property);
    }
}
