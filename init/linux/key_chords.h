/* Starts a service when all of its `keycodes` are held down. */
#pragma once

#include <poll.h>

#define KEY_CHORD_WATCHES 16 /* input devices */

struct init;

/* Fills in KEY_CHORD_WATCHES entries. No device is opened until a service has `keycodes`. */
void key_chords_watch(const struct init *init, struct pollfd *watches);
void key_chords_serve(struct init *init, const struct pollfd *watches);

/* Call when an input device may have come or gone. */
void key_chords_rescan(void);
