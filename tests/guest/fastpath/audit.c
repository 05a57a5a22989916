#include "audit.h"

#include <linux/audit.h>
#include <linux/netlink.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "machine.h"

#define MARKER "drained"

struct message {
    struct nlmsghdr header;
    char text[1024];
};

static int audit_socket = -1;

static void send_message(int type, const void *data, size_t size)
{
    struct message message = {
        .header = {.nlmsg_len = NLMSG_SPACE(size),
                   .nlmsg_type = type,
                   .nlmsg_flags = NLM_F_REQUEST},
    };

    if (audit_socket < 0)
        audit_socket = must(socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_AUDIT), "audit");
    memcpy(message.text, data, size);
    must(send(audit_socket, &message, message.header.nlmsg_len, 0), "sending to audit");
}

void audit_start(void)
{
    struct audit_status status = {
        .mask = AUDIT_STATUS_PID | AUDIT_STATUS_BACKLOG_LIMIT,
        .pid = getpid(),
        .backlog_limit = 0,
    };

    send_message(AUDIT_SET, &status, sizeof(status));
}

void audit_note(const char *text)
{
    send_message(AUDIT_USER_AVC, text, strlen(text) + 1);
}

void audit_drain(void)
{
    struct message message;

    /* The queue is first in, first out: what was logged before the marker arrives before it. */
    audit_note(MARKER);
    for (;;) {
        int size = must(recv(audit_socket, &message, sizeof(message) - 1, 0), "reading audit");
        ((char *)&message)[size] = '\0';

        if (message.header.nlmsg_type == AUDIT_AVC) {
            report("%s\n", strstr(message.text, "avc:"));
        } else if (message.header.nlmsg_type == AUDIT_USER_AVC) {
            if (strstr(message.text, MARKER))
                return;
            report("note %s\n", strstr(message.text, "msg="));
        }
    }
}
