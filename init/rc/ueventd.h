/* ueventd.rc: the owners, modes and places of device nodes. */
#pragma once

#include "rc/parser.h"

struct rc_device_rule {
    struct rc_device_rule *next;
    struct rc_place place;
    const char *pattern;
    const char *attribute; /* a file in the directories that match, for /sys; NULL for /dev */
    const char *user, *group;
    unsigned mode;
    bool star_spans_slashes;
};

struct rc_subsystem {
    struct rc_subsystem *next;
    const char *name, *directory;
    bool name_from_devpath;
};

struct rc_devices {
    struct arena arena;
    struct rc_device_rule *rules; /* the last line first, since it wins */
    struct rc_subsystem *subsystems;
    bool in_driver_section; /* whose lines have no effect */
};

/* Adds to `devices`. Bad lines are reported and left out. `file` must outlive the result. */
void rc_parse_ueventd(struct rc_devices *devices, const char *file, char *text, size_t size,
                      void (*report)(const struct rc_diagnostic *diagnostic));

/* The rule for a node in /dev, or NULL. */
const struct rc_device_rule *rc_device_rule_for(const struct rc_devices *devices, const char *path);

/* Whether a rule for /sys is about the device at `path`, by that path or by its two links. */
bool rc_sysfs_rule_matches(const struct rc_device_rule *rule, const char *path,
                           const char *subsystem);

/* Adds the rule PATH [ATTRIBUTE] MODE USER GROUP. */
bool rc_add_device_rule(struct rc_devices *devices, struct rc_place place, char *const *words,
                        size_t count, struct failure *why);
