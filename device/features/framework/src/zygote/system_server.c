/* system_server: zygote's first child, and the only client of zygote and installd. It offers them
 * to others as the binder services `activity` (am) and `package` (pm). */
#include "control.h"
#include "framework/app.h"
#include "framework/packages.h"
#include "framework/services.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <syslog.h>

static bool forward(const char *daemon, const char *verb, char **args, struct reply *reply)
{
    const char *words[COMMAND_MAX_WORDS + 1] = {verb};
    for (int at = 0; args[at] && at + 1 < COMMAND_MAX_WORDS; at++)
        words[at + 1] = args[at];
    return control_call(daemon, words, reply);
}

static void start_app(char **args, struct reply *reply)
{
    if (control_call("installd", (const char *[]){"prepare", args[0], NULL}, reply))
        forward("zygote", "start", args, reply);
}

static void stop_app(char **args, struct reply *reply)
{
    forward("zygote", "stop", args, reply);
}

static void install(char **args, struct reply *reply)
{
    forward("installd", "install", args, reply);
}

static void uninstall(char **args, struct reply *reply)
{
    struct package package;
    if (!package_find(args[0], &package, reply))
        return;
    if (package.origin == PACKAGE_PLATFORM) {
        reply_fail(reply, "%s is part of the system image", package.name);
        return;
    }
    /* Its uid will be given out again, so none of its processes may outlive it. */
    if (forward("installd", "prepare", args, reply) && forward("zygote", "stop", args, reply))
        forward("installd", "uninstall", args, reply);
}

static int is_package(const struct dirent *entry)
{
    return package_name_is_valid(entry->d_name);
}

static void for_each_package(const char *directory, void (*visit)(char *, struct reply *),
                             struct reply *reply)
{
    struct dirent **entries;
    int count = scandir(directory, &entries, is_package, alphasort);
    if (count < 0) {
        reply_fail(reply, "%s: %s", directory, strerror(errno));
        return;
    }
    for (int at = 0; at < count; at++) {
        visit(entries[at]->d_name, reply);
        free(entries[at]);
    }
    free(entries);
}

static void list_one(char *name, struct reply *reply)
{
    reply_line(reply, "package:%s", name);
}

static void list(char **args, struct reply *reply)
{
    if (args[0] && strcmp(args[0], "packages") != 0) {
        reply_fail(reply, "usage: list [packages]");
        return;
    }
    for_each_package(PLATFORM_APP_DIR, list_one, reply);
    for_each_package(INSTALLED_APP_DIR, list_one, reply);
}

static void start_at_boot(char *name, struct reply *reply)
{
    start_app((char *[]){name, NULL}, reply);
    syslog(reply->failed ? LOG_ERR : LOG_INFO, "%s", reply->text);
}

static const struct command activity_commands[] = {
    {"start", "PACKAGE [ARG...]", 1, COMMAND_MAX_WORDS, start_app},
    {"force-stop", "PACKAGE", 1, 1, stop_app},
    {0},
};

static const struct command package_commands[] = {
    {"install", "ARCHIVE", 1, 1, install},
    {"uninstall", "PACKAGE", 1, 1, uninstall},
    {"list", "[packages]", 0, 1, list},
    {0},
};

int app_main(int argc, char **argv)
{
    (void)argc;
    (void)argv;
    struct reply reply = {0};
    if (!service_publish("activity", activity_commands, &reply) ||
        !service_publish("package", package_commands, &reply)) {
        syslog(LOG_ERR, "%s", reply.text);
        return EXIT_FAILURE;
    }
    for_each_package(PLATFORM_APP_DIR, start_at_boot, &reply);
    service_loop();
    return EXIT_FAILURE;
}
