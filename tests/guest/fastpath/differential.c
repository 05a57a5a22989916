/*
 * Runs random operations, mixed with every event that can take a permission away, and reports
 * each result and audit record. Two kernels that decide alike give the same report.
 * The kernel's command line sets `seed` and `steps`. The policies are tests/support/fastpath.py's.
 */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/personality.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "audit.h"
#include "machine.h"

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define PICK(array) ((array)[below(COUNT(array))])

enum {
    POLICIES = 3,
    BOOLEANS = 2,
    FIRST_FD = 20,
    FDS = 8,
    IOCTL_ONLY = 3, /* an access mode that Linux adds */
};

static const char *const domains[] = {"d0", "d1", "d2"};
static const char *const types[] = {"o0", "o1", "o2", "o3"};
/* /flash is labelled by path, differently in each policy. A process's label is that of its /proc.
 */
static const char *const directories[] = {"/tmp/a", "/tmp/a/b", "/tmp/c", "/flash/a"};
static const char *const names[] = {".", "file", "other", "fifo", "zero", "link"};
/* These come and go. Some policies have a transition for the second. */
static const char *const new_names[] = {"new", "named"};

static uint64_t state;
static int courier[2];

static unsigned below(unsigned limit)
{
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (unsigned)(state >> 33) % limit;
}

static const char *any_path(void)
{
    static char path[32];
    const char *directory = PICK(directories);

    snprintf(path, sizeof(path), "%s/%s", directory, PICK(names));
    if (!below(16))
        strcpy(path, "/proc/1/comm");
    report(" %s", path);
    return path;
}

static const char *any_new_path(void)
{
    static char path[32];
    const char *directory = PICK(directories);

    snprintf(path, sizeof(path), "%s/%s", directory, PICK(new_names));
    report(" %s", path);
    return path;
}

static int any_fd(void)
{
    int fd = FIRST_FD + below(FDS);

    report(" fd%d", fd);
    return fd;
}

static const char *any_of(const char *const *words, unsigned count)
{
    const char *word = words[below(count)];

    report(" %s", word);
    return word;
}

static int keep(int fd)
{
    if (fd < 0)
        return -1;
    must(dup2(fd, any_fd()), "dup2");
    return close(fd);
}

static int keep_both(const int fds[2])
{
    return keep(fds[0]) | keep(fds[1]);
}

static int do_open(void)
{
    static const int modes[] = {O_RDONLY, O_WRONLY, O_RDWR, O_RDWR | O_APPEND, IOCTL_ONLY};
    int mode = PICK(modes);

    report(" %#o", mode);
    return keep(open(any_path(), mode | O_NONBLOCK));
}

/* Reports the label as getxattr() and listxattr() show it. */
static int report_label(const char *path)
{
    char label[64] = "";
    char list[64] = "";

    report(" %d", (int)llistxattr(path, list, sizeof(list) - 1));
    int result = lgetxattr(path, "security.selinux", label, sizeof(label) - 1);
    report(" %s %s", list, label);
    return result;
}

static int do_create(void)
{
    const char *path = any_new_path();

    return keep(open(path, O_RDWR | O_CREAT | O_EXCL, 0777)) ? -1 : report_label(path);
}

static int do_mkdir(void)
{
    const char *path = any_new_path();

    return mkdir(path, 0777) ? -1 : report_label(path);
}

static int do_link(void)
{
    const char *old = any_path();

    return link(old, any_new_path());
}

static int do_remove(void)
{
    return remove(any_new_path());
}

static int map_briefly(int protection, int flags, int fd)
{
    void *page = mmap(NULL, 1, protection, flags, fd, 0);

    return page == MAP_FAILED ? -1 : munmap(page, 1);
}

static int do_map(void)
{
    static const int kinds[] = {MAP_PRIVATE, MAP_PRIVATE, MAP_SHARED, MAP_SHARED_VALIDATE};
    int protection = below(8), flags = PICK(kinds);
    int persona = below(8) ? 0 : READ_IMPLIES_EXEC;

    report(" %d %d %d", protection, flags, persona);
    must(personality(persona), "personality");
    int result = below(8) ? map_briefly(protection, flags, any_fd())
                          : map_briefly(protection, flags | MAP_ANONYMOUS, -1);
    personality(0);
    return result;
}

/* With all memory held back for the administrator, only a domain with sys_admin gets any. */
static int do_reserve(void)
{
    must(write_text("/proc/sys/vm/overcommit_memory", "2"), "overcommit_memory");
    int result = map_briefly(PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
    int error = errno;

    must(write_text("/proc/sys/vm/overcommit_memory", "0"), "overcommit_memory");
    errno = error;
    return result;
}

/* Frees the rows of the domains that are not in use. */
static int do_shrink(void)
{
    return write_text("/proc/sys/vm/drop_caches", "2") < 0 ? -1 : 0;
}

static int do_stat(void)
{
    struct stat status;

    return stat(any_path(), &status);
}

static int do_access(void)
{
    int mode = below(8);

    report(" %d", mode);
    return access(any_path(), mode);
}

static int do_fstat(void)
{
    struct stat status;

    return fstat(any_fd(), &status);
}

static int do_read(void)
{
    char byte;

    return read(any_fd(), &byte, 1);
}

static int do_write(void)
{
    return write(any_fd(), "x", 1);
}

static int do_recv(void)
{
    char byte;

    return recv(any_fd(), &byte, 1, 0);
}

static int do_send(void)
{
    return send(any_fd(), "x", 1, 0);
}

static int do_append(void)
{
    int flags = below(2) ? O_APPEND : 0;

    return fcntl(any_fd(), F_SETFL, flags | O_NONBLOCK);
}

static int do_pipe(void)
{
    int fds[2];

    return pipe2(fds, O_NONBLOCK) ? -1 : keep_both(fds);
}

static int do_socketpair(void)
{
    int fds[2];
    int type = below(2) ? SOCK_STREAM : SOCK_DGRAM;

    return socketpair(AF_UNIX, type | SOCK_NONBLOCK, 0, fds) ? -1 : keep_both(fds);
}

static int do_setcon(void)
{
    set_domain(any_of(domains, COUNT(domains)));
    return 0;
}

static int do_pass(void)
{
    char control[CMSG_SPACE(sizeof(int))] __attribute__((aligned)) = "";
    char byte = 0;
    struct iovec data = {&byte, 1};
    struct msghdr message = {.msg_iov = &data,
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof(control)};
    struct cmsghdr *header = (struct cmsghdr *)control;
    int fd = any_fd();

    header->cmsg_len = CMSG_LEN(sizeof(fd));
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(header), &fd, sizeof(fd));
    if (sendmsg(courier[0], &message, 0) < 0)
        return -1;

    do_setcon();
    must(recvmsg(courier[1], &message, 0), "receiving a descriptor");
    if (message.msg_flags & MSG_CTRUNC) {
        errno = EACCES;
        return -1;
    }
    memcpy(&fd, CMSG_DATA(header), sizeof(fd));
    return keep(fd);
}

static int use_inherited(void)
{
    for (int fd = FIRST_FD; fd < FIRST_FD + FDS; fd++) {
        char text[64];
        int reading = read(fd, text, 1) < 0 ? errno : 0;
        int writing = write(fd, "x", 1) < 0 ? errno : 0;

        snprintf(text, sizeof(text), "inherited fd%d read %d write %d", fd, reading, writing);
        audit_note(text);
    }
    return 0;
}

static int do_exec(void)
{
    const char *domain = any_of(domains, COUNT(domains));
    int status;

    if (!must(fork(), "fork")) {
        must(write_text("/proc/self/attr/exec", context_of(domain)), "choosing a domain");
        must(execl("/init", "init", NULL), "exec");
    }
    must(wait(&status), "wait");
    /* A child that may not use its parent's descriptors cannot map its program, and is killed. */
    return status;
}

static int do_relabel(void)
{
    const char *path = below(3) ? any_path() : any_new_path();
    const char *context = context_of(any_of(types, COUNT(types)));
    int flags = below(2) ? 0 : XATTR_CREATE + below(2);

    report(" %d", flags);
    return lsetxattr(path, "security.selinux", context, strlen(context), flags);
}

static int do_frelabel(void)
{
    const char *context = context_of(any_of(types, COUNT(types)));
    struct stat status;
    int fd = any_fd();

    /* Between two checks, since few sockets live long enough to meet them by chance. */
    report(" %d", fstat(fd, &status));
    report(" %d", fsetxattr(fd, "security.selinux", context, strlen(context), 0));
    return fstat(fd, &status);
}

static void report_tree(const char *path)
{
    struct dirent **entries;
    int count = must(scandir(path, &entries, NULL, alphasort), path);

    for (int i = 0; i < count; i++) {
        char child[512];
        char value[32] = "";
        struct stat status;

        snprintf(child, sizeof(child), "%s/%s", path, entries[i]->d_name);
        if (entries[i]->d_name[0] != '.') {
            int fd = must(open(child, O_RDONLY), child);
            must(fstat(fd, &status), child);
            if (entries[i]->d_type == DT_DIR)
                report_tree(child);
            else
                must(read(fd, value, sizeof(value) - 1), child);
            report(" %s:%o:%s", entries[i]->d_name, (unsigned)status.st_mode, value);
            close(fd);
        }
        free(entries[i]);
    }
    free(entries);
}

static int do_load(void)
{
    int number = below(POLICIES);
    /* Held across the load, when its value changes. */
    int held = must(open("/selinux/class/file/perms/write", O_RDONLY), "a permission's file");

    report(" %d", number);
    load_policy(number);
    report_tree("/selinux/class");
    report_tree("/selinux/initial_contexts");
    report_tree("/selinux/policy_capabilities");
    report(" %d", access("/selinux/initial_contexts/none", F_OK));
    return close(held);
}

static int do_boolean(void)
{
    int number = below(BOOLEANS);
    bool value = below(2);

    report(" b%d %d", number, value);
    set_boolean(number, value);
    return 0;
}

static int do_setenforce(void)
{
    bool enforcing = below(4);

    report(" %d", enforcing);
    set_enforcing(enforcing);
    return 0;
}

static const struct operation {
    const char *name;
    int (*run)(void);
    unsigned weight;
} operations[] = {
    {"open", do_open, 170},      {"create", do_create, 40},
    {"mkdir", do_mkdir, 15},     {"link", do_link, 20},
    {"remove", do_remove, 90},   {"map", do_map, 80},
    {"reserve", do_reserve, 10}, {"shrink", do_shrink, 1},
    {"stat", do_stat, 130},      {"access", do_access, 90},
    {"fstat", do_fstat, 70},     {"read", do_read, 130},
    {"write", do_write, 130},    {"recv", do_recv, 60},
    {"send", do_send, 60},       {"append", do_append, 20},
    {"pipe", do_pipe, 10},       {"pair", do_socketpair, 20},
    {"setcon", do_setcon, 30},   {"pass", do_pass, 12},
    {"exec", do_exec, 3},        {"relabel", do_relabel, 35},
    {"load", do_load, 2},        {"frelabel", do_frelabel, 20},
    {"boolean", do_boolean, 4},  {"setenforce", do_setenforce, 4},
};

static void step(void)
{
    const struct operation *operation = operations;
    unsigned total = 0;

    for (size_t i = 0; i < COUNT(operations); i++)
        total += operations[i].weight;
    for (unsigned choice = below(total); choice >= operation->weight; operation++)
        choice -= operation->weight;

    report("%s", operation->name);
    int result = operation->run();
    report(" = %d\n", result < 0 ? -errno : result);
    audit_drain();
}

static void make_files(void)
{
    must(mkdir("/tmp", 0777) | mount("tmpfs", "/tmp", "tmpfs", 0, NULL), "/tmp");
    mount_flash();

    for (size_t i = 0; i < COUNT(directories); i++) {
        must(mkdir(directories[i], 0777) | chdir(directories[i]), directories[i]);
        must(mknod("file", S_IFREG | 0777, 0) | mknod("other", S_IFREG | 0777, 0), "mknod");
        must(mkfifo("fifo", 0777) | mknod("zero", S_IFCHR | 0777, makedev(1, 5)), "mknod");
        must(symlink("/tmp/c/file", "link"), "symlink");
    }
    must(chdir("/"), "chdir");
}

int main(void)
{
    if (getpid() != 1)
        return use_inherited();

    const char *seed = getenv("seed");
    const char *steps = getenv("steps");
    if (!seed || !steps)
        return must(-1, "seed= and steps= are required");
    state = strtoul(seed, NULL, 10);

    machine_start();
    audit_start();
    load_policy(0);
    make_files();
    must(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, courier), "socketpair");
    must(write_text("/proc/sys/vm/admin_reserve_kbytes", "1000000"), "admin_reserve_kbytes");
    set_enforcing(true);
    set_domain(domains[0]);
    for (unsigned long left = strtoul(steps, NULL, 10); left; left--)
        step();
    machine_stop();
}
