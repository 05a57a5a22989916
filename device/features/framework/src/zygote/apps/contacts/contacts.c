/* A platform app: it keeps the address book, and serves it to the domains that may find the
 * service `contacts`. */
#include "framework/app.h"
#include "framework/services.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <syslog.h>

#define ADDRESS_BOOK "contacts.txt"

static void add(char **args, struct reply *reply)
{
    make_printable(args[0]);
    make_printable(args[1]);
    FILE *book = fopen(ADDRESS_BOOK, "a");
    if (book)
        fprintf(book, "%s: %s\n", args[0], args[1]);
    if (!book || fclose(book) != 0)
        reply_fail(reply, ADDRESS_BOOK ": %s", strerror(errno));
}

static void list(char **args, struct reply *reply)
{
    (void)args;
    FILE *book = fopen(ADDRESS_BOOK, "r");
    if (!book) {
        if (errno != ENOENT)
            reply_fail(reply, ADDRESS_BOOK ": %s", strerror(errno));
        return;
    }
    for (char line[COMMAND_MAX_BYTES]; fgets(line, sizeof(line), book);)
        reply_line(reply, "%.*s", (int)strcspn(line, "\n"), line);
    fclose(book);
}

static const struct command commands[] = {
    {"add", "NAME NUMBER", 2, 2, add},
    {"list", "", 0, 0, list},
    {0},
};

int app_main(int argc, char **argv)
{
    (void)argc;
    (void)argv;
    struct reply reply;
    if (service_publish("contacts", commands, &reply))
        service_loop();
    else
        syslog(LOG_ERR, "%s", reply.text);
    return EXIT_FAILURE;
}
