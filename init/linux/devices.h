/* Finds devices: by a walk over /sys/dev at boot, and then from the kernel's uevents.
 *
 * A socket keeps the label of the domain that made it. So init listens only once it needs to,
 * which is usually in its final domain, and walks again if the kernel has sent events meanwhile. */
#pragma once

void devices_start(void);

/* Begins to listen if need be, and makes the nodes of all devices announced so far. */
void devices_catch_up(void);

/* Call before init's domain changes. */
void devices_stop_listening(void);

/* -1 while init does not listen. */
int devices_socket(void);
