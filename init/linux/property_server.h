/* The property service's socket. No client can make init wait. */
#pragma once

#include "core/os.h"

#include <poll.h>

#define PROPERTY_MAX_CLIENTS 32
#define PROPERTY_SERVER_WATCHES (PROPERTY_MAX_CLIENTS + 1)

struct init;

/* Does nothing if it runs already. The socket gets the label of init's present domain. */
void property_server_start(void);

/* Fills in what to poll for. Returns when to call property_server_serve() at the latest. */
uint64_t property_server_watch(struct pollfd watches[PROPERTY_SERVER_WATCHES]);
void property_server_serve(struct init *init, const struct pollfd watches[PROPERTY_SERVER_WATCHES]);
