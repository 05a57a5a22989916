#include "control.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <syslog.h>
#include <unistd.h>

/* The servers are single-threaded: a silent client may hold one up for this long. */
enum {
    REQUEST_TIMEOUT_MS = 10 * 1000
};

int control_listener(const char *name)
{
    char variable[64];
    snprintf(variable, sizeof(variable), "ANDROID_SOCKET_%s", name);
    const char *value = getenv(variable);
    int listener = value ? atoi(value) : -1;
    if (fcntl(listener, F_SETFD, FD_CLOEXEC) < 0) {
        fprintf(stderr, "%s: no socket from init; the service needs `socket %s seqpacket+listen`\n",
                name, name);
        exit(EXIT_FAILURE);
    }
    return listener;
}

int control_accept(int listener, void *packet, size_t *size)
{
    int connection = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    if (connection < 0)
        return -1;

    struct pollfd request = {.fd = connection, .events = POLLIN};
    ssize_t received = -1;
    if (poll(&request, 1, REQUEST_TIMEOUT_MS) == 1)
        received = recv(connection, packet, *size, MSG_TRUNC);
    if (received <= 0 || (size_t)received > *size) {
        syslog(LOG_WARNING, "dropped a client that sent no request, or too long a one");
        close(connection);
        return -1;
    }
    *size = (size_t)received;
    return connection;
}

void control_serve_one(int listener, const struct command *commands)
{
    char packed[COMMAND_MAX_BYTES];
    size_t size = sizeof(packed);
    int connection = control_accept(listener, packed, &size);
    if (connection < 0)
        return;

    struct reply reply;
    command_run(commands, packed, size, &reply);
    if (reply.failed)
        syslog(LOG_WARNING, "%s", reply.text);
    send(connection, &reply, offsetof(struct reply, text) + strlen(reply.text), MSG_NOSIGNAL);
    close(connection);
}

int control_connect(const char *name)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof(address.sun_path), "/dev/socket/%s", name);

    int connection = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (connection >= 0 && connect(connection, (struct sockaddr *)&address, sizeof(address)) < 0) {
        int error = errno;
        close(connection);
        errno = error;
        return -1;
    }
    return connection;
}

bool control_call(const char *name, const char *const *words, struct reply *reply)
{
    char packed[COMMAND_MAX_BYTES];
    int size = command_pack(words, packed);
    if (size < 0)
        return reply_fail(reply, "the request is too long");

    int connection = control_connect(name);
    if (connection < 0)
        return reply_fail(reply, "cannot reach %s: %s", name, strerror(errno));

    char packet[sizeof(*reply)];
    ssize_t received = -1;
    if (send(connection, packed, (size_t)size, MSG_NOSIGNAL) == size)
        received = recv(connection, packet, sizeof(packet) - 1, 0);
    close(connection);
    if (received <= 0)
        return reply_fail(reply, "%s gave no answer", name);

    packet[received] = '\0';
    reply->failed = packet[offsetof(struct reply, failed)] != 0;
    memcpy(reply->text, packet + offsetof(struct reply, text), (size_t)received);
    return !reply->failed;
}
