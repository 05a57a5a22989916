/* What the parts of rcparse share. */
#pragma once

#include "rc/fstab.h"
#include "rc/ueventd.h"

struct fstab_row {
    struct fstab_row *next;
    struct rc_place place;
    struct rc_fstab_entry entry;
};

/* What one file, or one script with its imports, has said. All but `devices` is in its arena. */
struct parsed {
    struct rc_script script;
    bool from_system; /* read only once /system is mounted */
    struct rc_devices devices;
    struct fstab_row *mounts;
};

/* rcparse_json.c. Diagnostics are printed as they come, after begin_output(). */
void begin_output(bool as_json);
void print_diagnostic(const struct rc_diagnostic *diagnostic);
unsigned errors_printed(void);
void end_output(const struct parsed *all, size_t count);
void print_keywords(void);

/* rcparse_tables.c. Both return false if memory ran out. */
bool parse_ueventd_file(struct parsed *parsed, const char *path);
bool parse_fstab_file(struct parsed *parsed, const char *path);
