/*
 * One CPU takes permissions away and gives them back while the other keeps using them.
 * An access that begins after the revocation has returned, and ends before the next grant begins,
 * must be refused. The kernel's command line sets `rounds`.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "machine.h"

#define TARGET "/tmp/target"
#define FOLDER "/tmp/folder"

enum phase {
    CHANGING,
    GRANTED,
    REVOKED,
    PHASES
};
enum access {
    STAT,
    FSTAT,
    OPEN,
    READ,
    WRITE,
    SEND,
    MAP,
    DATAGRAM,
    OWN_DATAGRAM,
    CREATE,
    ACCESSES
};

static const char *const access_names[] = {"stat", "fstat", "open",     "read",         "write",
                                           "send", "map",   "datagram", "own-datagram", "create"};

static struct {
    atomic_uint moment; /* only ever grows; modulo PHASES it is the phase */
    atomic_uint laps;
    atomic_uint tally[ACCESSES][PHASES][2]; /* allowed, refused */
} * shared;

static int target, own_target, sockets[2], datagrams[2], own_datagrams[2];

static int pass_datagram(const int pair[2])
{
    char byte;

    return send(pair[0], "", 0, 0) < 0 ? -1 : recv(pair[1], &byte, 1, 0);
}

static int attempt(enum access access)
{
    struct stat status;
    char byte;
    void *page;
    int fd;

    switch (access) {
    case STAT:
        return stat(TARGET, &status);
    case FSTAT:
        return fstat(target, &status);
    case OPEN:
        fd = open(TARGET, O_RDONLY);
        return fd < 0 ? -1 : close(fd);
    case READ:
        return pread(target, &byte, 1, 0);
    case WRITE:
        return pwrite(target, "x", 1, 0);
    case SEND:
        return send(sockets[0], "", 0, 0);
    case MAP:
        page = mmap(NULL, 1, PROT_READ, MAP_SHARED, own_target, 0);
        return page == MAP_FAILED ? -1 : munmap(page, 1);
    case DATAGRAM:
        return pass_datagram(datagrams);
    case OWN_DATAGRAM:
        return pass_datagram(own_datagrams);
    default:
        /* Refused unless a type transition gives it the one label that may be created. */
        return mkfifo(FOLDER "/fifo", 0666) ? -1 : must(unlink(FOLDER "/fifo"), "unlink");
    }
}

static _Noreturn void use_permissions(void)
{
    pin_to_cpu(1);
    set_domain("d0");
    /* Descriptors of one's own take other paths through mmap() and send() than inherited ones. */
    own_target = must(open(TARGET, O_RDONLY), TARGET);
    must(socketpair(AF_UNIX, SOCK_DGRAM, 0, own_datagrams), "socketpair");
    for (;; shared->laps++) {
        for (enum access access = 0; access < ACCESSES; access++) {
            unsigned before = shared->moment;
            bool refused = attempt(access) < 0;

            must(refused && errno != EACCES ? -1 : 0, access_names[access]);
            shared->tally[access][before == shared->moment ? before % PHASES : CHANGING][refused]++;
        }
    }
}

static void enter(enum phase phase)
{
    shared->moment = shared->moment - shared->moment % PHASES + PHASES + phase;
}

/* Returns once every access has been tried from start to end in this phase. */
static void hold(enum phase phase)
{
    enter(phase);
    for (unsigned start = shared->laps; shared->laps - start < 2;)
        usleep(100);
    enter(CHANGING);
}

static void by_boolean(bool granted)
{
    set_boolean(0, granted);
}

static void by_load(bool granted)
{
    load_policy(granted ? 0 : 1);
}

static void by_setenforce(bool granted)
{
    set_enforcing(!granted);
}

static void by_relabel(bool granted)
{
    must(set_label(TARGET, granted ? "o0" : "o1"), "relabelling");
    must(set_label(FOLDER, granted ? "o0" : "o1"), "relabelling");
}

static void race(const char *name, void (*change)(bool granted), int rounds)
{
    for (int round = 0; round < rounds; round++) {
        change(false);
        hold(REVOKED);
        change(true);
        hold(GRANTED);
    }
    for (enum access access = 0; access < ACCESSES; access++) {
        report("%s %s", name, access_names[access]);
        for (enum phase phase = 0; phase < PHASES; phase++)
            for (int refused = 0; refused < 2; refused++)
                report(" %u", atomic_exchange(&shared->tally[access][phase][refused], 0));
        report("\n");
    }
}

int main(void)
{
    const char *text = getenv("rounds");
    int rounds = must(text ? atoi(text) : -1, "rounds= is required");

    machine_start();
    load_policy(0);
    must(mkdir("/tmp", 0777) | mount("tmpfs", "/tmp", "tmpfs", 0, NULL), "/tmp");
    target = must(open(TARGET, O_RDWR | O_CREAT, 0666), TARGET);
    must(write_text("/proc/self/attr/sockcreate", context_of("o0")), "labelling sockets");
    must(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets), "socketpair");
    must(socketpair(AF_UNIX, SOCK_DGRAM, 0, datagrams), "socketpair");
    must(write_text("/proc/self/attr/sockcreate", "\n"), "labelling sockets");
    must(mkdir(FOLDER, 0777), FOLDER);
    by_relabel(true);
    set_enforcing(true);

    pin_to_cpu(0);
    shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (!must(shared == MAP_FAILED ? -1 : fork(), "starting the second process"))
        use_permissions();
    hold(GRANTED); /* so that there is something to forget */
    race("boolean", by_boolean, rounds);
    race("load", by_load, rounds);
    race("relabel", by_relabel, 10 * rounds);
    by_boolean(false);
    race("setenforce", by_setenforce, rounds);
    machine_stop();
}
