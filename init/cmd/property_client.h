/* Talks to init's property service. A daemon needs only this header, its source file and
 * core/property_wire.h. */
#pragma once

#include "../core/property_wire.h"

#include <stddef.h>

struct property_answer {
    enum property_result result;
    char *text; /* from malloc, and ends with a NUL; after a refusal, its cause */
    size_t size;
};

/* Returns 0, or -1 with errno set if init could not be asked. */
int property_request(enum property_command command, const char *name, const char *value,
                     struct property_answer *answer);

/* Returns an enum property_result, or -1 with errno set. */
int property_client_set(const char *name, const char *value);
