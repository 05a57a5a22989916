/* Commands over binder: publishing a named service with servicemanager, and calling one. */
#pragma once

#include "command.h"

/* Registers `commands` under `name`. On failure returns false with the cause in `reply`. */
bool service_publish(const char *name, const struct command *commands, struct reply *reply);

/* Answers calls to the services published so far. Returns only if the driver fails. */
void service_loop(void);

/* Sends NULL-terminated words to a service. Returns !reply->failed. */
bool service_call(const char *name, const char *const *words, struct reply *reply);

/* Whether the service is registered and the policy lets this process find it. */
bool service_exists(const char *name);

/* Waits up to `seconds` for service_exists(): services come up while the boot goes on. */
bool service_wait(const char *name, int seconds);

/* Puts the names of all services in the reply, one a line. */
bool service_list(struct reply *reply);
