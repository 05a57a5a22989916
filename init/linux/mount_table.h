/* /proc/mounts, from the last mount to the first. */
#pragma once

#include "rc/base.h"

struct mount_table {
    char *text;
    size_t unread;
    const char *source, *path, *type, *options; /* of the current mount */
};

bool mount_table_open(struct mount_table *table, struct failure *why);
bool mount_table_previous(struct mount_table *table);

/* Goes back to the topmost mount on `path`, which may have links in it. False if there is none. */
bool mount_table_find(struct mount_table *table, const char *path);

void mount_table_close(struct mount_table *table);
