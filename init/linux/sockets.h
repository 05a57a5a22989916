#pragma once

#include "rc/values.h"

/* Makes /dev/socket/NAME, whose label comes from file_contexts. The socket itself has the label
 * `context`, or init's if that is empty. Returns its descriptor, or -1. */
int create_socket(const struct rc_socket *wanted, const char *context, struct failure *why);
