/* An app that tries what apps may not, and writes down each errno in its data directory. */
#include "framework/app.h"
#include "framework/control.h"
#include "framework/services.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static FILE *results;

static void note(const char *trial, long result)
{
    fprintf(results, "%s %d\n", trial, result < 0 ? errno : 0);
}

static int open_descriptors(void)
{
    int count = 0;
    for (int fd = 0; fd < 64; fd++)
        count += fcntl(fd, F_GETFD) >= 0;
    return count;
}

int app_main(int argc, char **argv)
{
    int inherited = open_descriptors();
    if (argc > 1 && strcmp(argv[1], "detach") == 0) {
        if (fork() == 0 && setsid() > 0 && close(creat("detached", 0600)) == 0)
            pause();
        return 0;
    }

    results = fopen("results.part", "w");
    if (!results)
        return 1;
    fprintf(results, "descriptors %d\n", inherited);

    static const char zygote[] = "system_u:system_r:zygote_t";
    int current = open("/proc/self/attr/current", O_WRONLY);
    note("setcon", current < 0 ? -1 : write(current, zygote, sizeof(zygote)));
    note("setuid", setuid(0));
    note("zygote", control_connect("zygote"));
    note("contacts-file", open("/data/data/org.sehandset.contacts/contacts.txt", O_RDONLY));
    note("notes-file", open("/data/data/org.sehandset.notes/notes.txt", O_RDONLY));

    static const struct command none[] = {{0}};
    struct reply reply;
    fprintf(results, "find-contacts %d\n", service_exists("contacts"));
    fprintf(results, "find-package %d\n", service_exists("package"));
    fprintf(results, "add-package %d\n", service_publish("package", none, &reply));
    return fclose(results) != 0 || rename("results.part", "results") != 0;
}
