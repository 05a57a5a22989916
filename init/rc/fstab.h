/* A line of an fstab, in Android's form (the fifth field holds flags) or the classic one. */
#pragma once

#include "rc/values.h"

struct rc_fstab_entry {
    struct rc_mount mount;
    bool automatic, late, may_fail;
    const char *unsupported; /* a flag that asks for verity or encryption, or NULL */
};

/* Takes apart a line that is neither blank nor a comment. The entry points into it. */
bool rc_parse_fstab_line(char *line, struct rc_fstab_entry *entry, struct failure *why);

/* Like next_field() at commas, but for those within quotes, as in context="...:s0:c1,c2". */
char *rc_next_mount_option(char **rest);
