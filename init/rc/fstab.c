#include "rc/fstab.h"

#include <string.h>

char *rc_next_mount_option(char **rest)
{
    char *option = *rest + strspn(*rest, ","), *end = option;
    for (bool quoted = false; *end && (quoted || *end != ','); end++)
        quoted ^= *end == '"';
    *rest = *end ? end + 1 : end;
    *end = '\0';
    return *option ? option : NULL;
}

/* Returns false for a flag that is not about when to mount. */
static bool take_timing_flag(const char *flag, struct rc_fstab_entry *entry)
{
    if (word_index("noauto recoveryonly voldmanaged", flag) >= 0)
        entry->automatic = false;
    else if (equal(flag, "nofail"))
        entry->may_fail = true;
    else if (equal(flag, "latemount"))
        entry->late = true;
    else if (equal(flag, "wait"))
        entry->mount.wait = true;
    else
        return equal(flag, "auto");
    return true;
}

static void take_options(char *field, struct rc_fstab_entry *entry)
{
    char *kept = field;
    for (char *rest = field, *option; (option = rc_next_mount_option(&rest));) {
        if (rc_parse_mount_flag(option, &entry->mount.flags) || take_timing_flag(option, entry))
            continue;
        size_t length = strlen(option);
        if (kept > field)
            *kept++ = ',';
        memmove(kept, option, length + 1);
        kept += length;
        entry->mount.options = field;
    }
}

bool rc_parse_fstab_line(char *line, struct rc_fstab_entry *entry, struct failure *why)
{
    static const char unsupported[] = "avb avb_keys verify verifyatboot logical encryptable "
                                      "forceencrypt fileencryption forcefdeorfbe keydirectory "
                                      "metadata_encryption";
    *entry = (struct rc_fstab_entry){.automatic = true};
    entry->mount.source = next_field(&line, " \t");
    entry->mount.target = next_field(&line, " \t");
    entry->mount.type = next_field(&line, " \t");
    char *options = next_field(&line, " \t");
    char *flags = next_field(&line, " \t");
    if (!options)
        return fail(why, "expected: SOURCE PATH TYPE OPTIONS [FLAGS]");
    take_options(options, entry);
    for (char *flag; flags && (flag = next_field(&flags, ","));) {
        flag[strcspn(flag, "=")] = '\0';
        if (!take_timing_flag(flag, entry) && word_index(unsupported, flag) >= 0)
            entry->unsupported = flag;
    }
    if (word_index("emmc mtd", entry->mount.type) >= 0)
        entry->automatic = false; /* a raw partition, listed only for recovery */
    return true;
}
