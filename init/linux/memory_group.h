/* The memcg.* options: a memory cgroup for each service, of version 1 or 2. */
#pragma once

#include "core/os.h"

/* Moves the calling process into its service's group, if the service has such options. */
bool join_memory_group(const struct launch *launch, struct failure *why);
