/* Reads rc files and their imports into a script. All input comes through struct rc_host. */
#pragma once

#include "rc/expand.h"
#include "rc/script.h"

/* Its files that end in .rc join the script as soon as it is there. */
#define RC_SYSTEM_SCRIPTS "/system/etc/init"

struct rc_diagnostic {
    struct rc_place place; /* line 0: the file as a whole */
    bool is_error;
    const char *message;
    const char *hint; /* may be empty */
};

struct rc_host {
    /* Both return 0 or an errno, and hand over memory from malloc. `read` gives EISDIR for a
     * directory and EFBIG above RC_MAX_FILE_BYTES. `list` gives the names of a directory's
     * regular files, in any order, each followed by a NUL. */
    int (*read)(void *context, const char *path, char **text, size_t *size);
    int (*list)(void *context, const char *path, char **names, size_t *size);
    void (*report)(void *context, const struct rc_diagnostic *diagnostic);
    /* Optional: a service of an earlier script, which this one may replace only by `override`. */
    const struct rc_service *(*find_service)(void *context, const char *name);
    void *context;
    struct rc_properties properties;
    bool skip_imports;
};

/* Parses `paths` (files or directories; the list ends with NULL) into a zeroed `script`, whose
 * arena the caller frees. Lines with errors are reported, counted and left out. Returns false if
 * memory ran out: the script is then incomplete and must not be used. */
bool rc_parse(struct rc_script *script, const char *const *paths, const struct rc_host *host);
