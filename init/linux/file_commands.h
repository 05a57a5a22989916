/* The rc commands on files. None follows a symbolic link in a path's last part, since a daemon
 * may own the directory. What they create gets its label from file_contexts. */
#pragma once

#include "core/os.h"
#include "linux/accounts.h"

/* chmod, chown, copy, copy_per_line, mkdir, rm, rmdir, symlink and write. */
bool file_run_command(struct command *command);

bool set_owner_and_mode(const char *path, struct owner owner, unsigned mode, struct failure *why);
bool make_parents(const char *path, struct failure *why);

/* As `mkdir -p`, which follows links: /var may be one. */
bool make_directories(const char *path, unsigned mode, struct failure *why);

bool make_symlink(const char *target, const char *path, struct failure *why);

/* Truncates the file, or creates it with `mode`. Returns its descriptor, or -1. */
int open_for_writing(const char *path, unsigned mode, struct failure *why);
