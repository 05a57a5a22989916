/*
 * lat_syscall's file calls, in the two patterns that defeat a cache of one decision.
 *
 *   lat_files rotate DIR              one process goes round 1,000 files
 *   lat_files turns FILE [CONTEXT]    two processes alternate on one; the second runs in CONTEXT
 *
 * Prints "CALL: N nanoseconds" for each call.
 */
#include <err.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* The calls that Debian's lmbench makes. Today's C library would make the slower statx. */
#ifdef SYS_stat64
#define STAT(path, status) syscall(SYS_stat64, path, status)
#define FSTAT(fd, status) syscall(SYS_fstat64, fd, status)
#else
#define STAT stat64
#define FSTAT fstat64
#endif

enum {
    FILES = 1000,
    ROUNDS = 7,
    BATCHES = 5,
    TURNS = 100, /* in a batch */
};

enum call {
    CALL_NOTHING,
    CALL_READ,
    CALL_WRITE,
    CALL_STAT,
    CALL_FSTAT,
    CALL_OPEN,
    CALL_COUNT,
};

static const char *const call_names[] = {"nothing", "read", "write", "stat", "fstat", "open-close"};

struct target {
    char *path;
    int fd;
    int read_fd;
    int write_fd;
};

static int64_t now_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

static int open_or_die(const char *path, int flags)
{
    int fd = open(path, flags | O_CLOEXEC, 0600);

    if (fd < 0)
        err(1, "%s", path);
    return fd;
}

static void perform(enum call call, const struct target *target)
{
    struct stat64 status;
    char byte = 0;
    int failed = 0;

    switch (call) {
    case CALL_READ:
        failed = pread(target->read_fd, &byte, 1, 0) != 1;
        break;
    case CALL_WRITE:
        failed = pwrite(target->write_fd, &byte, 1, 0) != 1;
        break;
    case CALL_STAT:
        failed = STAT(target->path, &status);
        break;
    case CALL_FSTAT:
        failed = FSTAT(target->fd, &status);
        break;
    case CALL_OPEN:
        failed = close(open_or_die(target->path, O_RDONLY));
        break;
    default:
        break;
    }
    if (failed)
        err(1, "%s of %s", call_names[call], target->path);
}

static int ascending(const void *left, const void *right)
{
    double a = *(const double *)left;
    double b = *(const double *)right;

    return (a > b) - (a < b);
}

static double median(double batches[BATCHES])
{
    qsort(batches, BATCHES, sizeof(*batches), ascending);
    return batches[BATCHES / 2];
}

/* The quickest round: in those that follow a timer tick, every file gets a new time stamp. */
static double time_rounds(enum call call, const struct target files[FILES])
{
    int64_t best = INT64_MAX;

    for (int round = 0; round < ROUNDS; round++) {
        int64_t start = now_ns();

        for (int i = 0; i < FILES; i++)
            perform(call, &files[i]);
        int64_t time = now_ns() - start;
        best = time < best ? time : best;
    }
    return (double)best / FILES;
}

static void rotate(const char *folder)
{
    static struct target files[FILES];

    for (int i = 0; i < FILES; i++) {
        if (asprintf(&files[i].path, "%s/%03d", folder, i) < 0)
            err(1, "asprintf");
        files[i].fd = open_or_die(files[i].path, O_RDWR | O_CREAT | O_NOATIME);
        files[i].read_fd = files[i].write_fd = files[i].fd;
        perform(CALL_WRITE, &files[i]);
    }
    for (enum call call = CALL_READ; call < CALL_COUNT; call++)
        printf("%s: %.1f nanoseconds\n", call_names[call], time_rounds(call, files));
    for (int i = 0; i < FILES; i++) {
        if (close(files[i].fd) || unlink(files[i].path))
            err(1, "%s", files[i].path);
    }
}

/* Reads and writes go to the devices that lat_syscall uses, so that the rows compare. */
static struct target shared_target(char *path)
{
    return (struct target){
        .path = path,
        .fd = open_or_die(path, O_RDONLY),
        .read_fd = open_or_die("/dev/zero", O_RDONLY),
        .write_fd = open_or_die("/dev/null", O_WRONLY),
    };
}

/* The second process: makes each call that standard input names, and hands the turn back. */
static void follow(char *path)
{
    struct target target = shared_target(path);
    unsigned char call;

    while (read(STDIN_FILENO, &call, 1) == 1 && call < CALL_COUNT) {
        perform(call, &target);
        if (write(STDOUT_FILENO, &call, 1) != 1)
            err(1, "handing the turn back");
    }
}

struct follower {
    pid_t pid;
    int to;
    int from;
};

static struct follower start_follower(const char *self, const char *path, const char *context)
{
    int there[2];
    int back[2];

    if (pipe2(there, O_CLOEXEC) || pipe2(back, O_CLOEXEC))
        err(1, "pipe");
    pid_t pid = fork();
    if (pid < 0)
        err(1, "fork");
    if (pid == 0) {
        if (dup2(there[0], STDIN_FILENO) < 0 || dup2(back[1], STDOUT_FILENO) < 0)
            err(1, "dup2");
        if (context) {
            int fd = open_or_die("/proc/self/attr/exec", O_WRONLY);

            if (write(fd, context, strlen(context)) < 0)
                err(1, "%s", context);
        }
        execlp(self, self, "follow", path, NULL);
        err(1, "%s", self);
    }
    close(there[0]);
    close(back[1]);
    return (struct follower){.pid = pid, .to = there[1], .from = back[0]};
}

static void settle(void)
{
    /* The first use of the FPU after a switch traps; that must not fall into the timed call. */
    volatile double fpu = 1;

    /* Ends at a random point between two ticks of the clock, so that its rounding averages out. */
    for (long spin = random() % 16; spin >= 0; spin--)
        fpu += 1;
    (void)fpu;
}

/* Times our calls alone: the switch between the processes would drown them. */
static double time_turns(enum call call, const struct target *target, const struct follower *other)
{
    double batches[BATCHES];
    unsigned char token = call;

    for (int batch = 0; batch < BATCHES; batch++) {
        int64_t total = 0;

        for (int turn = 0; turn < TURNS; turn++) {
            if (write(other->to, &token, 1) != 1 || read(other->from, &token, 1) != 1)
                errx(1, "the second process has gone");
            settle();
            int64_t start = now_ns();
            perform(call, target);
            total += now_ns() - start;
        }
        batches[batch] = (double)total / TURNS;
    }
    return median(batches);
}

static void take_turns(const char *self, char *path, const char *context)
{
    struct follower other = start_follower(self, path, context);
    struct target target = shared_target(path);
    double clock_cost = time_turns(CALL_NOTHING, &target, &other);
    int status;

    for (enum call call = CALL_READ; call < CALL_COUNT; call++) {
        double cost = time_turns(call, &target, &other) - clock_cost;

        printf("%s: %.1f nanoseconds\n", call_names[call], cost);
    }
    close(other.to);
    if (waitpid(other.pid, &status, 0) < 0 || status != 0)
        errx(1, "the second process failed");
}

int main(int argc, char **argv)
{
    if (argc == 3 && strcmp(argv[1], "rotate") == 0)
        rotate(argv[2]);
    else if ((argc == 3 || argc == 4) && strcmp(argv[1], "turns") == 0)
        take_turns(argv[0], argv[2], argv[3]);
    else if (argc == 3 && strcmp(argv[1], "follow") == 0)
        follow(argv[2]);
    else
        errx(2, "usage: lat_files rotate DIR | turns FILE [CONTEXT]");
    return 0;
}
