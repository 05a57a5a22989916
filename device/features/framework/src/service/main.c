/* service, pm and am: clients of binder services. They have no power of their own: they run in the
 * caller's domain, and the policy says which services that may find. */
#include "framework/services.h"

#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    EXIT_USAGE = 2,
    START_UP_SECONDS = 60, /* nothing holds up the boot for system_server, so its clients wait */
};

static bool call_system_server(const char *service, char **words, struct reply *reply)
{
    service_wait(service, START_UP_SECONDS);
    return service_call(service, (const char *const *)words, reply);
}

static bool pm(int argc, char **argv, struct reply *reply)
{
    /* installd has a working directory of its own. */
    static char path[PATH_MAX];
    if (argc == 3 && strcmp(argv[1], "install") == 0 && realpath(argv[2], path))
        argv[2] = path;
    return call_system_server("package", argv + 1, reply);
}

static bool service(int argc, char **argv, struct reply *reply)
{
    if (argc == 2 && strcmp(argv[1], "list") == 0)
        return service_list(reply);
    if (argc == 3 && strcmp(argv[1], "wait") == 0)
        return service_wait(argv[2], START_UP_SECONDS) ||
               reply_fail(reply, "no service %s after %d seconds", argv[2], START_UP_SECONDS);
    if (argc >= 3 && strcmp(argv[1], "call") == 0)
        return service_call(argv[2], (const char *const *)argv + 3, reply);
    return reply_fail(reply, "usage: list | wait NAME | call NAME WORD...");
}

int main(int argc, char **argv)
{
    static struct reply reply;
    const char *name = basename(argv[0]);
    bool succeeded;
    if (strcmp(name, "pm") == 0)
        succeeded = pm(argc, argv, &reply);
    else if (strcmp(name, "am") == 0)
        succeeded = call_system_server("activity", argv + 1, &reply);
    else
        succeeded = service(argc, argv, &reply);

    if (succeeded) {
        fputs(reply.text, stdout);
        return EXIT_SUCCESS;
    }
    fprintf(stderr, "%s: %s\n", name, reply.text);
    return strncmp(reply.text, "usage:", strlen("usage:")) == 0 ? EXIT_USAGE : EXIT_FAILURE;
}
