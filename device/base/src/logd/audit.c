#include "audit.h"

#include <err.h>
#include <errno.h>
#include <linux/audit.h>
#include <linux/netlink.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define MARK "logd mark"

/* Records that the kernel may hold for us, before it makes their senders wait. */
enum {
    BACKLOG = 2048,
    MAX_RECORD_BYTES = 8970
};

static void request(int socket, unsigned type, const void *data, size_t size)
{
    struct nlmsghdr header = {
        .nlmsg_len = NLMSG_LENGTH(size), .nlmsg_type = type, .nlmsg_flags = NLM_F_REQUEST};
    struct iovec parts[] = {{&header, sizeof header}, {(void *)data, size}};
    if (sendmsg(socket, &(struct msghdr){.msg_iov = parts, .msg_iovlen = 2}, 0) < 0)
        err(1, "cannot send an audit request");
}

static void set_reader(int socket, pid_t reader)
{
    struct audit_status status = {.mask = AUDIT_STATUS_PID | AUDIT_STATUS_BACKLOG_LIMIT,
                                  .pid = reader,
                                  .backlog_limit = BACKLOG};
    request(socket, AUDIT_SET, &status, sizeof status);
}

int audit_subscribe(void)
{
    int channel = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_AUDIT);
    if (channel >= 0)
        set_reader(channel, getpid());
    else if (errno != EPROTONOSUPPORT)
        err(1, "cannot open the audit channel");
    return channel;
}

void audit_unsubscribe(int socket)
{
    set_reader(socket, 0);
}

void audit_send_mark(int socket)
{
    /* The one type that the kernel passes on while system call auditing is off. */
    request(socket, AUDIT_USER_AVC, MARK, sizeof MARK);
}

static bool is_our_mark(unsigned type, const char *text)
{
    char sender[32];
    snprintf(sender, sizeof sender, "): pid=%d ", (int)getpid());
    const char *end_of_stamp = strchr(text, ')');
    return type == AUDIT_USER_AVC && end_of_stamp &&
           strncmp(end_of_stamp, sender, strlen(sender)) == 0;
}

bool audit_receive(int socket, struct audit_record *record)
{
    static struct {
        struct nlmsghdr header;
        char text[MAX_RECORD_BYTES + 1];
    } message;

    for (;;) {
        struct sockaddr_nl sender = {0};
        socklen_t sender_size = sizeof sender;
        ssize_t size = recvfrom(socket, &message, sizeof message.header + MAX_RECORD_BYTES,
                                MSG_DONTWAIT, (struct sockaddr *)&sender, &sender_size);
        if (size < 0)
            return false;
        unsigned type = message.header.nlmsg_type;
        if (sender.nl_pid != 0 || size < (ssize_t)sizeof message.header || type == AUDIT_REPLACE)
            continue;
        if (type == NLMSG_ERROR) {
            int code;
            memcpy(&code, message.text, sizeof code);
            errx(1, "the kernel refused an audit request: %s", strerror(-code));
        }
        message.text[size - sizeof message.header] = '\0';
        *record = (struct audit_record){type, message.text, is_our_mark(type, message.text)};
        return true;
    }
}
