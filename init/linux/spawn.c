#include "linux/spawn.h"

#include "core/init.h"
#include "linux/child.h"
#include "linux/decisions.h"
#include "linux/devices.h"
#include "linux/files.h"
#include "linux/property_server.h"
#include "linux/sockets.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* A child that fails before its exec writes one of these, and exits. All share one pipe, which
 * init reads when it reaps: so it never waits for a child, and holds no descriptor for each. */
struct report {
    unsigned launch_id;
    struct failure why;
};
_Static_assert(sizeof(struct report) <= PIPE_BUF, "a report must be written in one piece");

static int reports[2] = {-1, -1};

static bool open_report_pipe(struct failure *why)
{
    return reports[0] >= 0 ||
           (pipe2(reports, O_CLOEXEC) == 0 && fcntl(reports[0], F_SETFL, O_NONBLOCK) == 0) ||
           fail_errno(why, "cannot make a pipe");
}

/* Points a failure at the option that `argument` was taken from, if any. Returns false. */
static bool blame(const struct rc_service *service, const char *argument, struct failure *why)
{
    for (const struct rc_statement *each = service->options; each; each = each->next) {
        if (argument && each->args[0] == argument)
            why->line = each->place.line;
    }
    return false;
}

static bool find_identity(const struct rc_service *service, struct child *child,
                          struct failure *why)
{
    if (!find_user(service->user, &child->owner.uid, why))
        return blame(service, service->user, why);
    for (size_t i = 0; i < service->group_count; i++) {
        gid_t *gid = i ? &child->groups[child->group_count++] : &child->owner.gid;
        if (!find_group(service->groups[i], gid, why))
            return blame(service, service->groups[0], why);
    }
    return true;
}

static int open_file(const char *path, const char *access, struct failure *why)
{
    int mode = equal(access, "r") ? O_RDONLY : equal(access, "w") ? O_WRONLY : O_RDWR;
    /* Opening must not block init; reading and writing may block the service. */
    int fd = open(path, mode | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd >= 0) {
        fcntl(fd, F_SETFL, 0);
    } else {
        fail_errno(why, "cannot open %s", path);
        explain_refused_open(path, mode, why);
    }
    return fd;
}

/* Done by init, so that the sockets exist when the next service starts. */
static bool open_descriptors(struct child *child, struct failure *why)
{
    const struct launch *launch = child->launch;
    char *const *file = launch->files;
    for (const struct rc_statement *each = launch->service->options; each; each = each->next) {
        struct descriptor opened;
        struct rc_socket socket;
        if (each->word != OPT_FILE && each->word != OPT_SOCKET)
            continue;
        if (child->descriptor_count == RC_MAX_DESCRIPTORS)
            return fail(why, "it has more than %d sockets and files", RC_MAX_DESCRIPTORS);
        if (each->word == OPT_FILE) {
            opened =
                (struct descriptor){open_file(*file, each->args[1], why), "ANDROID_FILE_", *file};
            file++;
        } else if (rc_parse_socket(each->args, &socket, why)) {
            const char *label = socket.context ? socket.context : launch->domain;
            opened = (struct descriptor){create_socket(&socket, label, why), "ANDROID_SOCKET_",
                                         socket.name};
        } else {
            return false;
        }
        if (opened.fd < 0) {
            why->line = each->place.line;
            return false;
        }
        child->descriptors[child->descriptor_count++] = opened;
    }
    return true;
}

static pid_t fork_child(const struct child *child, struct failure *why)
{
    const struct rc_service *service = child->launch->service;
    unsigned long namespaces = (service->new_mount_namespace ? CLONE_NEWNS : 0) |
                               (service->new_pid_namespace ? CLONE_NEWPID : 0);
    pid_t pid = namespaces ? (pid_t)syscall(SYS_clone, namespaces | SIGCHLD, 0, 0, 0, 0) : fork();
    if (pid == 0) {
        struct report report = {.launch_id = child->launch->id};
        child_exec(child, &report.why);
        write_all(reports[1], &report, sizeof(report));
        _exit(127);
    }
    if (pid < 0)
        fail_errno(why, "cannot fork");
    return pid < 0 ? 0 : pid;
}

pid_t os_spawn(struct launch *launch, struct failure *why)
{
    devices_catch_up();
    property_server_start();
    struct stat status;
    if (stat(launch->argv[0], &status) != 0)
        return fail_errno(why, "cannot find %s", launch->argv[0]);

    const struct rc_service *service = launch->service;
    struct child child = {.launch = launch};
    bool ready = open_report_pipe(why) && find_identity(service, &child, why) &&
                 (choose_domain(launch, why) || blame(service, service->context, why)) &&
                 open_descriptors(&child, why);
    pid_t pid = ready ? fork_child(&child, why) : 0;
    for (size_t i = 0; i < child.descriptor_count; i++)
        close(child.descriptors[i].fd);
    return pid;
}

void reap_children(struct init *init)
{
    /* Bounded, so that a stream of orphans cannot starve the rest. SIGCHLD brings us back. */
    for (int turn = 0; turn < 256; turn++) {
        int status;
        pid_t pid = waitpid(-1, &status, WNOHANG);
        if (pid <= 0)
            return;
        struct report report;
        while (reports[0] >= 0 && read(reports[0], &report, sizeof(report)) == sizeof(report))
            service_start_failed(init, report.launch_id, &report.why);
        service_exited(init, pid, status);
    }
    raise(SIGCHLD);
}
