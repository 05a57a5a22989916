/* Commands over the seqpacket sockets that init makes in /dev/socket: one request and one reply a
 * connection. Who may connect is for the socket's mode and the policy to say. */
#pragma once

#include "command.h"

#include <sys/types.h>

/* The listening socket that init passed for `socket NAME ...`. Exits if there is none. */
int control_listener(const char *name);

/* Accepts a connection and reads its one packet, waiting a bounded time. Returns the connection
 * and sets `*size`, or returns -1. A packet that exceeds `*size` bytes is dropped. */
int control_accept(int listener, void *packet, size_t *size);

/* Accepts a connection and answers its command. */
void control_serve_one(int listener, const struct command *commands);

/* Connects to /dev/socket/NAME, or returns -1. */
int control_connect(const char *name);

/* Sends NULL-terminated words to /dev/socket/NAME. Returns !reply->failed. */
bool control_call(const char *name, const char *const *words, struct reply *reply);
