/* The property store, and what setting a property sets off. */
#pragma once

#include "core/property_wire.h"
#include "rc/expand.h"
#include "rc/table.h"

#define PERSISTENT_DIRECTORY "/data/property"

struct init;

/* Where a value came from. Of an ro.* property, the first two give way to any other value, and
 * a file's to that of a later file. */
enum property_origin {
    BY_FALLBACK, /* init's own, for want of any other */
    BY_MIRROR,   /* copied from ro.boot.* */
    BY_FILE,
    BY_SETTING,
};

struct property {
    struct table_entry entry;
    struct property *next;
    char *value;
    enum property_origin origin;
    char name[];
};

struct properties {
    struct table by_name;
    struct property *all;
    size_t bytes;
    bool persisting; /* load_persist_props has run */
};

/* Returns "" for a property that is not set. */
const char *property_get(struct init *init, const char *name);
struct rc_properties properties_for_expansion(struct init *init);

enum property_result property_check(const char *name, const char *value, struct failure *why);

/* Sets a property, or acts on ctl.* and sys.powerctl. The caller has checked the right to. */
enum property_result property_set(struct init *init, const char *name, const char *value,
                                  struct failure *why);

/* Sets a property from a file: nothing is saved, and ctl.* and sys.powerctl are refused. */
enum property_result property_restore(struct init *init, const char *name, const char *value,
                                      enum property_origin origin, struct failure *why);

/* Keeps later files from changing it. */
void property_pin(struct init *init, const char *name);

void properties_free(struct init *init);
