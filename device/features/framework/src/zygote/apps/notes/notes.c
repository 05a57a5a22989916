/* An untrusted app, installed from the card: it adds its arguments to a file of notes in its
 * private directory, and stays until it is stopped. */
#include "framework/app.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <syslog.h>
#include <unistd.h>

int app_main(int argc, char **argv)
{
    FILE *notes = fopen("notes.txt", "a");
    for (int at = 1; notes && at < argc; at++)
        fprintf(notes, "%s\n", argv[at]);
    if (!notes || fclose(notes) != 0) {
        syslog(LOG_ERR, "notes.txt: %s", strerror(errno));
        return EXIT_FAILURE;
    }
    syslog(LOG_INFO, "saved %d notes", argc - 1);
    for (;;)
        pause();
}
