#include "linux/property_server.h"

#include "core/log.h"
#include "core/requests.h"
#include "linux/policy.h"
#include "linux/sockets.h"

#include <errno.h>
#include <fcntl.h>
#include <selinux/selinux.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define CLIENT_TIMEOUT_MS 5000
#define ACCEPT_PAUSE_MS 100
#define MAX_UNSENT_BYTES ((size_t)2 * PROPERTY_MAX_TOTAL_BYTES)

struct client {
    int fd;
    struct ucred credentials;
    uint64_t deadline;
    bool answered;
    struct reply reply;
    size_t received, sent;
    char request[REQUEST_MAX_BYTES];
};

static int listener = -1;
static uint64_t paused_until;
static struct client *clients[PROPERTY_MAX_CLIENTS];

void property_server_start(void)
{
    static const struct rc_socket wanted = {
        .name = "property_service", .type = RC_STREAM, .mode = 0666, .listen = true};
    struct failure why;
    if (listener >= 0)
        return;
    listener = create_socket(&wanted, "", &why);
    if (listener < 0)
        log_line(LEVEL_ERROR, "no property service: %s", why.text);
    else
        fcntl(listener, F_SETFL, O_NONBLOCK);
}

static void drop(struct client **slot)
{
    close((*slot)->fd);
    free((*slot)->reply.text.bytes);
    free(*slot);
    *slot = NULL;
}

/* These two return whether there is more to do. */
static bool send_reply(struct client *client)
{
    const struct reply *reply = &client->reply;
    const size_t head = sizeof(reply->result);
    while (!reply->silent && client->sent < head + reply->text.size) {
        bool in_head = client->sent < head;
        const char *from = in_head ? (const char *)&reply->result + client->sent
                                   : reply->text.bytes + (client->sent - head);
        size_t size = head + (in_head ? 0 : reply->text.size) - client->sent;
        ssize_t sent = send(client->fd, from, size, MSG_NOSIGNAL);
        if (sent < 0)
            return errno == EAGAIN;
        client->sent += sent;
    }
    return false;
}

static bool receive_request(struct init *init, struct client *client)
{
    ssize_t got = recv(client->fd, client->request + client->received,
                       sizeof(client->request) - client->received, 0);
    if (got <= 0)
        return got < 0 && errno == EAGAIN;
    client->received += got;

    char *context = NULL;
    if (policy_is_loaded() && getpeercon_raw(client->fd, &context) != 0)
        context = NULL;
    const struct ucred *who = &client->credentials;
    const struct peer peer = {who->pid, who->uid, who->gid, context};
    client->answered =
        request_serve(init, &peer, client->request, client->received, &client->reply);
    freecon(context);
    return !client->answered || send_reply(client);
}

/* Clients that ask for long replies and never read them must not fill the memory of PID 1. */
static void shed_unsent_replies(const struct client *newest)
{
    size_t held = newest->reply.text.size;
    for (size_t i = 0; i < PROPERTY_MAX_CLIENTS; i++) {
        size_t size = clients[i] && clients[i] != newest ? clients[i]->reply.text.size : 0;
        if (size && held + size > MAX_UNSENT_BYTES)
            drop(&clients[i]);
        else
            held += size;
    }
}

static void serve(struct init *init, struct client **slot)
{
    if ((*slot)->answered ? send_reply(*slot) : receive_request(init, *slot))
        shed_unsent_replies(*slot);
    else
        drop(slot);
}

/* With no slot free, the process that holds the most loses its oldest: one that floods init with
 * idle connections then displaces only its own. */
static struct client **make_room(void)
{
    for (size_t i = 0; i < PROPERTY_MAX_CLIENTS; i++) {
        if (!clients[i])
            return &clients[i];
    }
    struct client **victim = clients;
    size_t most = 0;
    for (size_t i = 0; i < PROPERTY_MAX_CLIENTS; i++) {
        size_t held = 0;
        for (size_t k = 0; k < PROPERTY_MAX_CLIENTS; k++)
            held += clients[k]->credentials.pid == clients[i]->credentials.pid;
        if (held > most || (held == most && clients[i]->deadline < (*victim)->deadline)) {
            most = held;
            victim = &clients[i];
        }
    }
    drop(victim);
    return victim;
}

static void accept_client(struct init *init)
{
    struct client *client = calloc(1, sizeof(*client));
    int fd = client ? accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK) : -1;
    if (fd < 0) {
        /* Out of memory or descriptors, the listener stays readable: do not spin on it. */
        if (errno != EAGAIN && errno != ECONNABORTED)
            paused_until = os_now_ms() + ACCEPT_PAUSE_MS;
        free(client);
        return;
    }
    client->fd = fd;
    client->deadline = os_now_ms() + CLIENT_TIMEOUT_MS;
    socklen_t size = sizeof(client->credentials);
    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &client->credentials, &size) != 0)
        client->credentials = (struct ucred){.uid = (uid_t)-1, .gid = (gid_t)-1};
    serve(init, &client); /* most have sent their request by now, and need no slot */
    if (client)
        *make_room() = client;
}

uint64_t property_server_watch(struct pollfd watches[PROPERTY_SERVER_WATCHES])
{
    if (paused_until && os_now_ms() >= paused_until)
        paused_until = 0;
    uint64_t deadline = paused_until ? paused_until : NEVER;
    for (size_t i = 0; i < PROPERTY_MAX_CLIENTS; i++) {
        const struct client *client = clients[i];
        watches[i] = (struct pollfd){.fd = -1};
        if (!client)
            continue;
        watches[i] = (struct pollfd){client->fd, client->answered ? POLLOUT : POLLIN, 0};
        if (client->deadline < deadline)
            deadline = client->deadline;
    }
    watches[PROPERTY_MAX_CLIENTS] = (struct pollfd){paused_until ? -1 : listener, POLLIN, 0};
    return deadline;
}

void property_server_serve(struct init *init, const struct pollfd watches[PROPERTY_SERVER_WATCHES])
{
    uint64_t now = os_now_ms();
    for (size_t i = 0; i < PROPERTY_MAX_CLIENTS; i++) {
        if (clients[i] && watches[i].revents)
            serve(init, &clients[i]);
        if (clients[i] && clients[i]->deadline <= now)
            drop(&clients[i]);
    }
    if (watches[PROPERTY_MAX_CLIENTS].revents)
        accept_client(init);
}
