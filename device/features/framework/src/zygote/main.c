/* zygote: the fork server. It starts system_server, and then apps when system_server asks.
 * A request holds only a package name: code, uid and domain are looked up here, so a subverted
 * system_server cannot choose them. */
#include "control.h"
#include "framework/seapp.h"
#include "zygote/child.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <syslog.h>
#include <unistd.h>

struct app {
    struct package package;
    struct seapp_identity identity;
    uid_t uid;
};

static bool find_app(const char *name, struct app *app, struct reply *reply)
{
    if (!package_find(name, &app->package, reply) ||
        !seapp_lookup(SEAPP_CONTEXTS, &app->package, &app->identity, reply))
        return false;

    struct stat data;
    if (lstat(app->package.data_dir, &data) < 0)
        return reply_fail(reply, "%s: %s", app->package.data_dir, strerror(errno));
    app->uid = data.st_uid;
    if (app->uid < app->identity.first_uid || app->uid > app->identity.last_uid)
        return reply_fail(reply, "%s belongs to uid %u, which " SEAPP_CONTEXTS " does not give it",
                          app->package.data_dir, (unsigned)app->uid);
    return true;
}

static void start(char **args, struct reply *reply)
{
    struct app app;
    if (!find_app(args[0], &app, reply) || !child_kill_uid(app.uid, reply))
        return;

    char code[PACKAGE_MAX_PATH + sizeof("/" APP_CODE_FILE)];
    snprintf(code, sizeof(code), "%s/" APP_CODE_FILE, app.package.code_dir);
    struct child child = {
        .uid = app.uid,
        .domain = app.identity.domain,
        .code = code,
        .directory = app.package.data_dir,
        .argv = args,
    };
    pid_t pid = child_start(&child, reply);
    if (pid < 0) {
        child_kill_uid(app.uid, reply);
        return;
    }
    reply_line(reply, "Started %s: pid %d, uid %u, %s", args[0], (int)pid, (unsigned)app.uid,
               app.identity.domain);
}

static void stop(char **args, struct reply *reply)
{
    struct app app;
    if (find_app(args[0], &app, reply))
        child_kill_uid(app.uid, reply);
}

static const struct command commands[] = {
    {"start", "PACKAGE [ARG...]", 1, COMMAND_MAX_WORDS, start},
    {"stop", "PACKAGE", 1, 1, stop},
    {0},
};

static pid_t start_system_server(const char *code, struct reply *reply)
{
    struct seapp_identity identity;
    if (!seapp_lookup(SEAPP_CONTEXTS, NULL, &identity, reply))
        return -1;

    struct child child = {
        .uid = identity.first_uid,
        .domain = identity.domain,
        .code = code,
        .directory = "/",
        .argv = (char *[]){"system_server", NULL},
    };
    return child_start(&child, reply);
}

/* Returns false once system_server has ended. */
static bool reap_children(int signals, pid_t system_server)
{
    struct signalfd_siginfo pending;
    if (read(signals, &pending, sizeof(pending)) < 0)
        return true;

    int status;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
        if (pid == system_server)
            return false;
        if (WIFSIGNALED(status))
            syslog(LOG_INFO, "app %d ended by signal %d", (int)pid, WTERMSIG(status));
        else
            syslog(LOG_INFO, "app %d exited with status %d", (int)pid, WEXITSTATUS(status));
    }
    return true;
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        fputs("usage: zygote SYSTEM_SERVER.so\n", stderr);
        return 2;
    }
    openlog("zygote", LOG_PID, LOG_DAEMON);
    int listener = control_listener("zygote");
    child_remember_title(argc, argv);

    sigset_t child_ended;
    sigemptyset(&child_ended);
    sigaddset(&child_ended, SIGCHLD);
    sigprocmask(SIG_BLOCK, &child_ended, NULL);
    int signals = signalfd(-1, &child_ended, SFD_NONBLOCK);
    char *code = strdup(argv[1]); /* children write their names over argv */
    if (signals < 0 || !code) {
        syslog(LOG_ERR, "cannot start: %s", strerror(errno));
        free(code);
        return EXIT_FAILURE;
    }

    struct reply reply;
    pid_t system_server = start_system_server(code, &reply);
    free(code);
    if (system_server < 0) {
        syslog(LOG_ERR, "%s", reply.text);
        return EXIT_FAILURE;
    }

    struct pollfd events[] = {{.fd = signals, .events = POLLIN},
                              {.fd = listener, .events = POLLIN}};
    for (;;) {
        if (poll(events, 2, -1) < 0)
            continue;
        if (events[0].revents && !reap_children(signals, system_server))
            break;
        if (events[1].revents)
            control_serve_one(listener, commands);
    }
    /* init ends the apps with our process group, and starts the framework afresh. */
    syslog(LOG_ERR, "system_server has ended");
    return EXIT_FAILURE;
}
