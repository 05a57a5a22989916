/* /proc/mounts, from the last mount to the first. */
#pragma once

#include "rc/base.h"

struct mount_table {
    char *text;
    size_t unread;
    const char *path, *type; /* of the current mount */
};

bool mount_table_open(struct mount_table *table, struct failure *why);
bool mount_table_previous(struct mount_table *table);
void mount_table_close(struct mount_table *table);
