/* A parsed script that lives as long as one of its services or actions is in use. */
#pragma once

#include "core/text.h"
#include "rc/script.h"

struct init;

struct source {
    struct rc_script script;
    unsigned users;
};

/* Returns an empty source with one user, or NULL. */
struct source *source_create(void);
struct source *source_retain(struct source *source);
void source_release(struct source *source);

/* Reads an rc file and its imports. Its services replace those of the same name, and its actions
 * those that came from the same files.
 *
 * At boot `report` is NULL: diagnostics are logged, and the good lines count. Otherwise they go
 * to `report`, and one error refuses the whole. Nothing has changed if false is returned. */
bool source_load(struct init *init, const char *path, struct text *report, struct failure *why);

/* Adds RC_SYSTEM_SCRIPTS to the script, the first time that it is there. As at boot, the good
 * lines count, and a service replaces another only by `override`. */
void source_load_system_scripts(struct init *init);
