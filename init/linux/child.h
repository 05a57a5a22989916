/* What a service's process does between fork and exec. */
#pragma once

#include "core/os.h"
#include "linux/accounts.h"
#include "rc/bounds.h"

/* A socket or file that the service inherits, and finds through a variable. */
struct descriptor {
    int fd;
    const char *prefix, *name;
};

/* What init prepares before the fork. */
struct child {
    const struct launch *launch;
    struct owner owner;
    gid_t groups[RC_MAX_GROUPS];
    size_t group_count;
    struct descriptor descriptors[RC_MAX_DESCRIPTORS];
    size_t descriptor_count;
};

/* Returns only if a step fails. */
void child_exec(const struct child *child, struct failure *why);

/* Takes RESOURCE SOFT HARD. */
bool set_resource_limit(char *const *args, struct failure *why);
