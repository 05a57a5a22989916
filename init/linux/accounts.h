/* Users and groups by name, from /passwd and /group or else from those in /etc. The C library's
 * lookups are no use: glibc's need shared objects, and bionic's know only Android's names. */
#pragma once

#include "rc/base.h"

#include <sys/types.h>

struct owner {
    uid_t uid;
    gid_t gid;
};

/* A number stands for itself. For NULL, the id stays as it is. */
bool find_user(const char *name, uid_t *uid, struct failure *why);
bool find_group(const char *name, gid_t *gid, struct failure *why);
bool find_owner(const char *user, const char *group, struct owner *owner, struct failure *why);
