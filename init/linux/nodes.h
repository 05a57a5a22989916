/* Device nodes and their links, by the rules of /ueventd.rc and file_contexts. */
#pragma once

#include "core/os.h"

/* What the kernel says of a device. Strings that it does not give are empty. */
struct uevent {
    const char *action, *devpath, *subsystem, *devname, *partname;
    unsigned major, minor, mode;
};

void nodes_load_rules(void);

/* The rc command `device`, which adds a rule and applies it to the nodes that exist. */
bool nodes_add_rule(char *const *args, struct failure *why);

/* With `keep_existing`, a node that is there keeps the owner, mode and label that it has. */
void nodes_add(const struct uevent *event, bool keep_existing);
void nodes_remove(const struct uevent *event);

/* To the event's device, or with NULL to all. */
void nodes_apply_sysfs_rules(const struct uevent *event);
