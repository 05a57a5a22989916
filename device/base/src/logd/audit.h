/* The kernel's audit channel. With a reader on it, no record is rate-limited away. */
#ifndef LOGD_AUDIT_H
#define LOGD_AUDIT_H

#include <stdbool.h>

struct audit_record {
    unsigned type;
    const char *text;
    /* Sent by audit_send_mark(): every earlier record has now been received. */
    bool is_mark;
};

/* Makes this process the reader. Returns the socket, or -1 on a kernel without audit. */
int audit_subscribe(void);

/* Sends later records back to the kernel log. */
void audit_unsubscribe(int socket);

/* Queues a record behind all that the kernel holds. */
void audit_send_mark(int socket);

/* False if no record is waiting. The text lasts until the next call. */
bool audit_receive(int socket, struct audit_record *record);

#endif
