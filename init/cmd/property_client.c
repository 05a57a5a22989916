#include "property_client.h"

#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static void send_request(int fd, uint32_t command, const char *name, const char *value)
{
    uint32_t name_length = strlen(name), value_length = strlen(value);
    struct iovec parts[] = {
        {&command, sizeof(command)},   {&name_length, sizeof(name_length)},
        {(char *)name, name_length},   {&value_length, sizeof(value_length)},
        {(char *)value, value_length},
    };
    const struct msghdr message = {.msg_iov = parts, .msg_iovlen = sizeof(parts) / sizeof(*parts)};
    /* If this fails, init has hung up on a request that is too long, and its reply says so. */
    while (sendmsg(fd, &message, MSG_NOSIGNAL) < 0 && errno == EINTR)
        continue;
}

static bool receive_answer(int fd, struct property_answer *answer)
{
    uint32_t result;
    size_t used = 0;
    for (size_t room = 0;;) {
        if (used == room) {
            room = room ? 2 * room : 512;
            char *larger = realloc(answer->text, room);
            if (!larger)
                return false;
            answer->text = larger;
        }
        ssize_t got = read(fd, answer->text + used, room - used);
        if (got > 0)
            used += got;
        else if (got == 0 || errno != EINTR)
            break;
    }
    if (used < sizeof(result)) {
        errno = ECONNRESET;
        return false;
    }
    memcpy(&result, answer->text, sizeof(result));
    answer->result = result;
    answer->size = used - sizeof(result);
    memmove(answer->text, answer->text + sizeof(result), answer->size);
    answer->text[answer->size] = '\0';
    return true;
}

int property_request(enum property_command command, const char *name, const char *value,
                     struct property_answer *answer)
{
    static const struct sockaddr_un address = {.sun_family = AF_UNIX, .sun_path = PROPERTY_SOCKET};
    *answer = (struct property_answer){.result = PROPERTY_FAILED};
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -1;
    bool answered = connect(fd, (const struct sockaddr *)&address, sizeof(address)) == 0;
    if (answered) {
        send_request(fd, command, name, value);
        answered = receive_answer(fd, answer);
    }
    int error = errno;
    close(fd);
    if (answered)
        return 0;
    free(answer->text);
    answer->text = NULL;
    errno = error;
    return -1;
}

int property_client_set(const char *name, const char *value)
{
    struct property_answer answer;
    if (property_request(PROPERTY_SET_V2, name, value, &answer) != 0)
        return -1;
    free(answer.text);
    return (int)answer.result;
}
