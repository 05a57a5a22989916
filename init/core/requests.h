/* The property service less its socket: bytes in, a reply out. */
#pragma once

#include "core/os.h"
#include "core/text.h"
#include "rc/bounds.h"

#define REQUEST_MAX_BYTES (3 * sizeof(uint32_t) + PROPERTY_MAX_NAME + PROPERTY_MAX_READ_ONLY_VALUE)

struct init;

struct reply {
    bool silent; /* version 1 has no reply */
    uint32_t result;
    struct text text; /* the caller frees its bytes */
};

/* Serves the request that `bytes` begin with, into a zeroed `reply`. Returns false if it is not
 * whole yet; REQUEST_MAX_BYTES are always enough. */
bool request_serve(struct init *init, const struct peer *peer, const char *bytes, size_t size,
                   struct reply *reply);
