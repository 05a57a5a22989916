/* Runs the parsers of installd and zygote on the host, where sanitizers can watch them. */
#include "framework/seapp.h"
#include "installd/archive.h"
#include "installd/tree.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

static void unpack(char **args, struct reply *reply)
{
    char name[PACKAGE_MAX_NAME + 1];
    if (archive_unpack(args[0], args[1], name, reply))
        reply_line(reply, "%s", name);
}

static void remove_all(char **args, struct reply *reply)
{
    if (!remove_tree(args[0]))
        reply_fail(reply, "%s", strerror(errno));
}

static void seapp(char **args, struct reply *reply)
{
    struct package package = {0};
    if (args[1]) {
        package.origin = strcmp(args[1], "platform") == 0 ? PACKAGE_PLATFORM : PACKAGE_INSTALLED;
        snprintf(package.name, sizeof(package.name), "%s", args[2] ? args[2] : "");
    }
    struct seapp_identity found;
    if (seapp_lookup(args[0], args[1] ? &package : NULL, &found, reply))
        reply_line(reply, "%u-%u %s", found.first_uid, found.last_uid, found.domain);
}

static const struct command commands[] = {
    {"unpack", "ARCHIVE DIRECTORY", 2, 2, unpack},
    {"seapp", "FILE [ORIGIN PACKAGE]", 1, 3, seapp},
    {"remove", "PATH", 1, 1, remove_all},
    {0},
};

/* The request comes packed on standard input, as it would from a socket. */
int main(void)
{
    static struct reply reply;
    char packed[COMMAND_MAX_BYTES + 1];
    command_run(commands, packed, fread(packed, 1, sizeof(packed), stdin), &reply);
    fputs(reply.text, stdout);
    return reply.failed ? 3 : 0;
}
