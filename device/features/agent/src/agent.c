/*
 * Runs the host's commands, one at a time, in the console's domain: agent PORT CONTEXT
 *
 * A frame is two little-endian 32-bit words, kind and size, then that many bytes.
 *
 *   from the host   X  run these NUL-terminated words
 *                   I  standard input, sent only after a T; an empty one ends it
 *                   Q  quit, upon which init powers off
 *   to the host     H  hello
 *                   T  ready to take input
 *                   O  standard output        E  standard error
 *                   S  the exit code, in one byte; 128 + N after signal N
 */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <selinux/selinux.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    MAX_PAYLOAD = 128 << 10,
    OUTPUT_CHUNK = 31 << 10,
    CANNOT_START = 126
};

/* What poll() watches. The first three are our ends of the command's standard streams. */
enum {
    INPUT,
    OUTPUT,
    ERRORS,
    EXIT,
    PORT,
    WATCHED
};

struct header {
    uint32_t kind, size;
};

static struct pollfd watched[WATCHED];
static pid_t child;
static char payload[MAX_PAYLOAD + 1];
/* The part of payload that the command has yet to read. */
static size_t input_start, input_end;

static void send_frame(char kind, const void *data, size_t size)
{
    static struct {
        struct header header;
        char data[OUTPUT_CHUNK];
    } frame;

    frame.header = (struct header){kind, size};
    memcpy(frame.data, data, size);
    size += sizeof frame.header;
    for (size_t done = 0; done < size;) {
        ssize_t count = write(watched[PORT].fd, (char *)&frame + done, size - done);
        if (count < 0)
            err(1, "cannot write to the host");
        done += count;
    }
}

static void receive(void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = read(watched[PORT].fd, (char *)data + done, size - done);
        if (count <= 0)
            errx(1, "the host is gone");
        done += count;
    }
}

static void unwatch(int slot)
{
    if (watched[slot].fd >= 0)
        close(watched[slot].fd);
    watched[slot] = (struct pollfd){.fd = -1};
}

static _Noreturn void become_command(size_t size, const char *context)
{
    char **argv = calloc(size + 1, sizeof *argv);
    if (!argv)
        err(CANNOT_START, "cannot start the command");
    for (size_t at = 0, count = 0; at < size; at += strlen(payload + at) + 1)
        argv[count++] = payload + at;

    signal(SIGPIPE, SIG_DFL);
    if (is_selinux_enabled() > 0 && setexeccon(context) < 0)
        err(CANNOT_START, "cannot enter %s", context);
    if (setsid() >= 0 && setenv("SH_PROGRAM", payload, 1) == 0)
        execv("/sbin/sh", argv);
    err(CANNOT_START, "cannot start the command through /sbin/sh");
}

static void start_command(size_t size, const char *context)
{
    int pipes[3][2];
    for (int stream = INPUT; stream <= ERRORS; stream++)
        if (pipe2(pipes[stream], O_CLOEXEC) < 0)
            err(1, "pipe");
    child = fork();
    if (child < 0)
        err(1, "fork");
    for (int stream = INPUT; stream <= ERRORS; stream++) {
        int theirs = pipes[stream][stream != INPUT], ours = pipes[stream][stream == INPUT];
        if (child == 0) {
            dup2(theirs, stream);
            continue;
        }
        close(theirs);
        fcntl(ours, F_SETFL, O_NONBLOCK);
        watched[stream] = (struct pollfd){.fd = ours, .events = stream == INPUT ? 0 : POLLIN};
    }
    if (child == 0)
        become_command(size, context);

    watched[EXIT] = (struct pollfd){.fd = syscall(SYS_pidfd_open, child, 0), .events = POLLIN};
    if (watched[EXIT].fd < 0)
        err(1, "pidfd_open");
    send_frame('T', "", 0);
}

static void feed_input(void)
{
    ssize_t count = write(watched[INPUT].fd, payload + input_start, input_end - input_start);
    if (watched[INPUT].revents & POLLERR || (count < 0 && errno != EAGAIN)) {
        unwatch(INPUT);
        return;
    }
    if (count > 0)
        input_start += count;
    if (input_start == input_end) {
        watched[INPUT].events = 0;
        send_frame('T', "", 0);
    }
}

static ssize_t relay_output(int stream)
{
    char data[OUTPUT_CHUNK];
    ssize_t count = read(watched[stream].fd, data, sizeof data);
    if (count > 0)
        send_frame(stream == OUTPUT ? 'O' : 'E', data, count);
    else if (count == 0 || errno != EAGAIN)
        unwatch(stream);
    return count;
}

static void finish_command(void)
{
    /* Only what is in the pipes now: a process left in the background may write for ever. */
    for (int stream = OUTPUT; stream <= ERRORS; stream++) {
        int left = 0;
        ioctl(watched[stream].fd, FIONREAD, &left);
        for (ssize_t count; left > 0 && (count = relay_output(stream)) > 0;)
            left -= count;
    }
    for (int slot = INPUT; slot <= EXIT; slot++)
        unwatch(slot);

    int status;
    if (waitpid(child, &status, 0) < 0)
        err(1, "waitpid");
    uint8_t code = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    child = 0;
    send_frame('S', &code, 1);
}

static void serve_host(const char *context)
{
    struct header header;
    receive(&header, sizeof header);
    if (header.size > MAX_PAYLOAD)
        errx(1, "a frame of %u bytes is too long", (unsigned)header.size);
    receive(payload, header.size);
    payload[header.size] = '\0';

    if (header.kind == 'Q') {
        exit(0);
    } else if (header.kind == 'X' && !child && header.size) {
        start_command(header.size, context);
    } else if (header.kind != 'I') {
        errx(1, "unexpected frame %u", (unsigned)header.kind);
    } else if (header.size == 0) {
        unwatch(INPUT);
    } else {
        input_start = 0;
        input_end = header.size;
        watched[INPUT].events = POLLOUT;
    }
}

int main(int argc, char **argv)
{
    if (argc != 3)
        errx(2, "usage: agent PORT CONTEXT");
    for (int slot = INPUT; slot <= EXIT; slot++)
        watched[slot].fd = -1;
    watched[PORT] = (struct pollfd){.fd = open(argv[1], O_RDWR | O_CLOEXEC), .events = POLLIN};
    if (watched[PORT].fd < 0)
        err(1, "%s", argv[1]);
    signal(SIGPIPE, SIG_IGN);
    send_frame('H', "", 0);

    while (poll(watched, WATCHED, -1) >= 0) {
        if (watched[INPUT].revents)
            feed_input();
        for (int stream = OUTPUT; stream <= ERRORS; stream++)
            if (watched[stream].revents)
                relay_output(stream);
        if (watched[EXIT].revents)
            finish_command();
        if (watched[PORT].revents)
            serve_host(argv[2]);
    }
    err(1, "poll");
}
