/*
 * Two policies take turns while several processes keep using three files with path labels.
 * The report says, for each file and access, how often it was allowed and refused, during a load
 * and between loads. The kernel's command line sets `rounds`.
 */
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <unistd.h>

#include "machine.h"

enum {
    /* On one CPU, so that at any moment most are preempted, some in the middle of a check. */
    WORKERS = 24,
    /* Cached inodes, which make the relabelling take its time. */
    BYSTANDERS = 500,
    /* Several time slices. A load waits until each worker has been seen outside a check. */
    LAPS_BETWEEN_YIELDS = 32,
    FILES = 3
};
enum access {
    STAT,
    FSTAT,
    OPEN,
    READ,
    ACCESSES
};

static const char *const access_names[] = {"stat", "fstat", "open", "read"};
static const char *const names[FILES] = {"forbidden", "permitted", "unchanged"};
static int descriptors[FILES];

static struct {
    atomic_uint moment;                       /* odd during a load */
    atomic_uint laps;                         /* that began and ended between two loads */
    atomic_uint tally[FILES][ACCESSES][2][2]; /* between or during loads; allowed or refused */
} * shared;

static int attempt(int file, enum access access)
{
    struct stat status;
    char byte;
    int fd;

    switch (access) {
    case STAT:
        return stat(names[file], &status);
    case FSTAT:
        return fstat(descriptors[file], &status);
    case OPEN:
        fd = open(names[file], O_RDONLY);
        return fd < 0 ? -1 : close(fd);
    default:
        return pread(descriptors[file], &byte, 1, 0);
    }
}

static _Noreturn void use_files(void)
{
    pin_to_cpu(1);
    set_domain("d0");
    for (unsigned lap = 1;; lap++) {
        unsigned lap_began = shared->moment;

        if (lap % LAPS_BETWEEN_YIELDS == 0)
            sched_yield();
        for (int file = 0; file < FILES; file++) {
            for (enum access access = 0; access < ACCESSES; access++) {
                unsigned before = shared->moment;
                bool refused = attempt(file, access) < 0;
                bool during = before % 2 || before != shared->moment;

                must(refused && errno != EACCES ? -1 : 0, access_names[access]);
                shared->tally[file][access][during][refused]++;
            }
        }
        shared->laps += lap_began % 2 == 0 && lap_began == shared->moment;
    }
}

static void make_files(void)
{
    char name[16];

    mount_flash();
    must(chdir("/flash"), "/flash");
    for (int number = 0; number < BYSTANDERS; number++) {
        snprintf(name, sizeof(name), "%d", number);
        must(mknod(name, S_IFREG | 0666, 0), name);
    }
    for (int file = 0; file < FILES; file++)
        descriptors[file] = must(open(names[file], O_RDWR | O_CREAT, 0666), names[file]);
}

static void carry_on(int signal_number)
{
    (void)signal_number;
}

/* The loader does its own waiting, and a pending signal must not cut that short. */
static void load_with_a_signal_pending(int policy)
{
    struct sigaction action = {.sa_handler = carry_on, .sa_flags = SA_RESTART};
    struct timeval often = {.tv_usec = 2000};

    must(sigaction(SIGALRM, &action, NULL), "sigaction");
    must(setitimer(ITIMER_REAL, &(struct itimerval){often, often}, NULL), "starting a timer");
    load_policy(policy);
    must(setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL), "stopping a timer");
}

static void report_tallies(void)
{
    for (int file = 0; file < FILES; file++) {
        for (enum access access = 0; access < ACCESSES; access++) {
            report("%s %s", names[file], access_names[access]);
            for (int column = 0; column < 4; column++)
                report(" %u", shared->tally[file][access][column / 2][column % 2]);
            report("\n");
        }
    }
}

int main(void)
{
    const char *text = getenv("rounds");
    int rounds = must(text ? atoi(text) : -1, "rounds= is required");

    machine_start();
    load_policy(0);
    make_files();
    set_enforcing(true);

    pin_to_cpu(0);
    shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    for (int worker = 0; worker < WORKERS; worker++)
        if (!must(shared == MAP_FAILED ? -1 : fork(), "starting a process"))
            use_files();
    for (int round = 1; round <= rounds; round++) {
        for (unsigned start = shared->laps; shared->laps - start < 2;)
            usleep(100);
        shared->moment++;
        load_with_a_signal_pending(round % 2);
        shared->moment++;
    }
    report_tallies();
    machine_stop();
}
