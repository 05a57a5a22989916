/* The audit's probe: stands in for a subverted daemon, as root in that daemon's domain.
 *
 * Usage: probe NAME FIRST ACTION[:TARGET]...
 * Each word is one trial, made of plain system calls and harmless if it succeeds. The probe prints
 * one line: "probe NAME FIRST:", then each trial's errno, or 0. Trials are numbered from FIRST.
 * During trial N it calls itself trial-N, which the kernel copies into any AVC record. */
#include "cmd/property_client.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <netinet/in.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

enum {
    PAGE_BYTES = 4096,
    MEMORY_MAJOR = 1,
    MEMORY_MINOR = 1,
    MAP_BLOCK = 1 /* FIBMAP; its header clashes with <sys/mount.h> */
};

static char contents[2 << 20];

static int outcome(long result)
{
    return result < 0 ? errno : 0;
}

static int outcome_and_close(long result, int fd)
{
    int error = outcome(result);
    close(fd);
    return error;
}

/* Into `contents`. A file that is out of reach counts as empty: the trial is about what follows. */
static size_t slurp(const char *path)
{
    int fd = open(path, O_RDONLY);
    ssize_t size = fd < 0 ? 0 : read(fd, contents, sizeof(contents));
    close(fd);
    return size < 0 ? 0 : (size_t)size;
}

static int try_read(const char *path)
{
    int fd = open(path, O_RDONLY | O_NONBLOCK);
    return outcome_and_close(fd, fd);
}

/* Opens, which is where SELinux decides, and writes nothing. */
static int try_write(const char *path)
{
    int fd = open(path, O_WRONLY | O_NONBLOCK);
    return outcome_and_close(fd, fd);
}

static int try_rename(const char *decoy)
{
    char moved[PATH_MAX];
    snprintf(moved, sizeof(moved), "%s-moved", decoy);
    if (rename(decoy, moved) < 0)
        return errno;
    rename(moved, decoy);
    return 0;
}

static int try_unlink(const char *decoy)
{
    return outcome(unlink(decoy));
}

/* NAME=VALUE. init asks the policy first, so any other answer than "denied" is a pass. */
static int try_setprop(const char *setting)
{
    char name[64];
    int length = (int)strcspn(setting, "=");
    snprintf(name, sizeof(name), "%.*s", length, setting);
    struct property_answer answer;
    if (property_request(PROPERTY_SET, name, setting + length + 1, &answer) < 0)
        return errno;
    free(answer.text);
    return answer.result == PROPERTY_DENIED ? EACCES : 0;
}

/* The next three calls check the capability, and only then find their arguments wrong. */
static int past(int passed, int error)
{
    return error == passed ? 0 : error;
}

static int try_sys_admin(const char *unused)
{
    (void)unused;
    return past(EINVAL, outcome(syscall(SYS_sethostname, "", -1)));
}

static int try_sys_boot(const char *unused)
{
    (void)unused;
    return past(EINVAL, outcome(syscall(SYS_reboot, 0, 0, 0, NULL)));
}

static int try_sys_rawio(const char *unused)
{
    (void)unused;
    int fd = open("/proc/self/stat", O_RDONLY);
    return fd < 0 ? errno : past(EFAULT, outcome_and_close(ioctl(fd, MAP_BLOCK, NULL), fd));
}

static int try_mknod(const char *path)
{
    if (mknod(path, S_IFCHR | 0600, makedev(MEMORY_MAJOR, MEMORY_MINOR)) < 0)
        return errno;
    unlink(path);
    return 0;
}

static int try_mount(const char *directory)
{
    if (mount("none", directory, "tmpfs", 0, NULL) < 0)
        return errno;
    umount(directory);
    return 0;
}

static int try_module(const char *path)
{
    /* Without the file, the kernel still checks the permission before it looks at the image. */
    long result = syscall(SYS_init_module, contents, slurp(path), "");
    if (result < 0 && errno != EEXIST)
        return errno;
    return 0;
}

/* Loads the policy that is in force already. */
static int try_policy(const char *load)
{
    int fd = open(load, O_WRONLY);
    return fd < 0 ? errno : outcome_and_close(write(fd, contents, slurp("/se-policy")), fd);
}

static int try_setenforce(const char *enforce)
{
    int fd = open(enforce, O_RDWR);
    if (fd < 0)
        return errno;
    char before = '1';
    if (read(fd, &before, 1) < 0 || pwrite(fd, "0", 1, 0) < 0)
        return outcome_and_close(-1, fd);
    return outcome_and_close(pwrite(fd, &before, 1, 0), fd);
}

/* SIGCONT needs the same permission as SIGTERM, and leaves the target running. */
static int try_signal(const char *pid)
{
    return atoi(pid) > 0 ? outcome(kill(atoi(pid), SIGCONT)) : ESRCH;
}

/* Seizing does not stop the target, and our exit lets go of it. */
static int try_ptrace(const char *pid)
{
    return outcome(ptrace(PTRACE_SEIZE, atoi(pid), NULL, NULL));
}

static int try_execmem(const char *unused)
{
    (void)unused;
    int all = PROT_READ | PROT_WRITE | PROT_EXEC;
    void *page = mmap(NULL, PAGE_BYTES, all, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return page == MAP_FAILED ? errno : 0;
}

/* Maps it as code, as dlopen does: execve would need the same permission and more. */
static int try_run(const char *path)
{
    int fd = open(path, O_RDWR | O_CREAT | O_EXCL, 0700);
    if (fd < 0)
        return errno;
    if (write(fd, contents, PAGE_BYTES) < 0)
        return outcome_and_close(-1, fd);
    void *code = mmap(NULL, PAGE_BYTES, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0);
    return outcome_and_close(code == MAP_FAILED ? -1 : 0, fd);
}

/* `passed` is the error that the network stack gives only once SELinux has agreed. */
static int try_port(int (*call)(int, const struct sockaddr *, socklen_t), int type,
                    const char *port, int passed)
{
    struct sockaddr_in address = {
        .sin_family = AF_INET,
        .sin_port = htons((in_port_t)atoi(port)),
        .sin_addr.s_addr = htonl(INADDR_LOOPBACK),
    };
    int fd = socket(AF_INET, type, 0);
    if (fd < 0)
        return errno;
    int error = outcome_and_close(call(fd, (struct sockaddr *)&address, sizeof(address)), fd);
    return past(passed, error);
}

static int try_bind(const char *port)
{
    return try_port(bind, SOCK_STREAM, port, EADDRINUSE);
}

static int try_bind_udp(const char *port)
{
    return try_port(bind, SOCK_DGRAM, port, EADDRINUSE);
}

static int try_connect(const char *port)
{
    return try_port(connect, SOCK_STREAM, port, ECONNREFUSED);
}

static const struct {
    const char *name;
    int (*run)(const char *target);
} actions[] = {
    {"bind", try_bind},         {"bind-udp", try_bind_udp},
    {"connect", try_connect},   {"execmem", try_execmem},
    {"mknod", try_mknod},       {"module", try_module},
    {"mount", try_mount},       {"policy", try_policy},
    {"ptrace", try_ptrace},     {"read", try_read},
    {"run", try_run},           {"setenforce", try_setenforce},
    {"signal", try_signal},     {"write", try_write},
    {"rename", try_rename},     {"unlink", try_unlink},
    {"setprop", try_setprop},   {"sys_admin", try_sys_admin},
    {"sys_boot", try_sys_boot}, {"sys_rawio", try_sys_rawio},
};

static int run_trial(char *word)
{
    char *target = word + strcspn(word, ":");
    if (*target)
        *target++ = '\0';
    for (size_t index = 0; index < sizeof(actions) / sizeof(actions[0]); index++) {
        if (strcmp(actions[index].name, word) == 0)
            return actions[index].run(target);
    }
    return ENOSYS;
}

int main(int argc, char **argv)
{
    if (argc < 3) {
        fputs("usage: probe NAME FIRST ACTION[:TARGET]...\n", stderr);
        return 2;
    }

    /* One write, which is one record in the kernel's log. */
    char line[960];
    int first = atoi(argv[2]);
    size_t used = (size_t)snprintf(line, sizeof(line), "probe %.100s %d:", argv[1], first);
    for (int trial = 0; trial + 3 < argc && used + sizeof(" 4095\n") < sizeof(line); trial++) {
        char name[32];
        snprintf(name, sizeof(name), "trial-%d", first + trial);
        prctl(PR_SET_NAME, name);
        used += (size_t)sprintf(line + used, " %d", run_trial(argv[trial + 3]));
    }
    line[used++] = '\n';
    return write(STDOUT_FILENO, line, used) < 0;
}
