/* /seapp_contexts: the uid and the domain of each of zygote's children. */
#pragma once

#include "framework/packages.h"

#include <sys/types.h>

#define SEAPP_CONTEXTS "/seapp_contexts"

struct seapp_identity {
    uid_t first_uid;
    uid_t last_uid;
    char domain[64];
};

/* Looks up an app, or system_server if `package` is NULL. A line that names the package beats one
 * that does not; among equals the last wins, so a device's lines override the product's. One bad
 * line fails every lookup: it may be the very line that was meant to confine this app. */
bool seapp_lookup(const char *path, const struct package *package, struct seapp_identity *identity,
                  struct reply *reply);
