/* Services and clients for the tests of a real PID 1, on the host and in the guest. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

static void check(int succeeded, const char *what)
{
    if (!succeeded) {
        perror(what);
        exit(1);
    }
}

static int connect_to_init(void)
{
    const struct sockaddr_un address = {AF_UNIX, "/dev/socket/property_service"};
    int fd = socket(AF_UNIX, SOCK_STREAM, 0);
    check(fd >= 0 && connect(fd, (const void *)&address, sizeof(address)) == 0, "connect");
    return fd;
}

static void make_orphans(long count)
{
    while (count-- > 0) {
        pid_t parent = fork();
        if (parent == 0)
            _exit(fork() < 0);
        int status = -1;
        check(parent > 0 && waitpid(parent, &status, 0) == parent && status == 0, "fork");
    }
}

/* Every other client stops in the middle of a request. */
static void stall(long count)
{
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
    while (count-- > 0) {
        int fd = connect_to_init();
        if (count % 2)
            send(fd, &(uint32_t){0x00020001}, sizeof(uint32_t), MSG_NOSIGNAL);
    }
    puts("stalling");
    fflush(stdout);
    pause();
}

/* Sends standard input as it is, and prints the reply. */
static void relay(void)
{
    char bytes[8192];
    int fd = connect_to_init();
    size_t size = fread(bytes, 1, sizeof(bytes), stdin);
    check(send(fd, bytes, size, MSG_NOSIGNAL) == (ssize_t)size, "send");
    for (ssize_t got; (got = read(fd, bytes, sizeof(bytes))) > 0;)
        fwrite(bytes, 1, got, stdout);
}

/* Sets persist.a and persist.b in turn to "N N N" for ever, and prints each N that both have. */
static void count_up(long number)
{
    for (;; number++) {
        for (const char *letter = "ab"; *letter; letter++) {
            struct {
                uint32_t command;
                char name[32], value[92];
            } request = {.command = 1};
            snprintf(request.name, sizeof(request.name), "persist.%c", *letter);
            snprintf(request.value, sizeof(request.value), "%ld %ld %ld", number, number, number);
            int fd = connect_to_init();
            check(write(fd, &request, sizeof(request)) == sizeof(request), "write");
            check(read(fd, &request, 1) == 0, "read"); /* init hangs up when it is done */
            close(fd);
        }
        printf("%ld\n", number);
        fflush(stdout);
    }
}

int main(int argc, char **argv)
{
    const char *job = argc > 1 ? argv[1] : "";
    long count = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
    if (strcmp(job, "orphans") == 0)
        make_orphans(count);
    else if (strcmp(job, "stall") == 0)
        stall(count);
    else if (strcmp(job, "count") == 0)
        count_up(count);
    else if (strcmp(job, "relay") == 0)
        relay();
    else if (strcmp(job, "pause") == 0)
        pause();
    else
        return strcmp(job, "exit") == 0 ? (int)count : 2;
    return 0;
}
