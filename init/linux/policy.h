/* Loading the SELinux policy, and labelling by it. Without a policy, nothing gets a label. */
#pragma once

#include "core/os.h"

bool policy_is_loaded(void);

/* True if SELinux commands and mount options are to be passed over: SELinux is disabled, or
 * permissive with no policy. */
bool policy_is_skipped(void);

bool policy_is_disabled(void);
bool policy_kernel_has_path_labels(void);

/* What file_contexts says of `path`, or NULL. `kind` is one of the S_IF constants. */
const char *policy_label_for(const char *path, mode_t kind);

/* Files that are made between these two calls get the label that `path` should have. */
bool policy_begin_creating(const char *path, mode_t kind, struct failure *why);
void policy_end_creating(void);

bool policy_restore_label(const char *path, bool recursive, struct failure *why);

/* chcon, restorecon, restorecon_recursive, setcon, setenforce and setsebool. */
bool policy_run_command(struct command *command);
