/* Power-off and reboot, as steps of the main loop: reaping and properties go on meanwhile. */
#pragma once

#include "rc/base.h"
#include "rc/bounds.h"

struct init;

enum shutdown_phase {
    UP,
    REQUESTED,
    RUNNING_ACTIONS,   /* on shutdown */
    STOPPING_SERVICES, /* the last to start is the first to stop */
    STOPPING_CRITICAL, /* those with `shutdown critical` */
    KILLING_STRAYS,
    HALTED,
};

struct shutdown {
    enum shutdown_phase phase;
    uint64_t phase_began_ms;
    const struct service *awaited; /* the last one signalled; only ever compared */
    uint64_t patience_ends_ms;
    char request[PROPERTY_MAX_VALUE + 1];
};

/* `request` is shutdown[,REASON] or reboot[,REASON]. The first one stands. */
bool shutdown_request(struct init *init, const char *request, struct failure *why);

/* Returns when to call again. */
uint64_t shutdown_step(struct init *init);
