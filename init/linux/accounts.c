#include "linux/accounts.h"

#include "core/os.h"
#include "rc/values.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* Lines are NAME:PASSWORD:ID:... in both files. */
static bool search(char *text, const char *name, int *id)
{
    for (char *line; (line = next_line(&text));) {
        const char *rest = after_prefix(line, name);
        char *number = rest && *rest == ':' ? strchr(rest + 1, ':') : NULL;
        if (!number)
            continue;
        number[1 + strcspn(number + 1, ":")] = '\0';
        return rc_parse_number(number + 1, 0, INT32_MAX, id, &(struct failure){0});
    }
    return false;
}

static bool find_id(const char *kind, const char *etc_path, const char *name, unsigned *id,
                    struct failure *why)
{
    int number = 0;
    if (!name)
        return true;
    bool found = equal(name, "root") || (isdigit((unsigned char)*name) &&
                                         rc_parse_number(name, 0, INT32_MAX, &number, why));
    const char *const paths[] = {etc_path + strlen("/etc"), etc_path};
    for (size_t i = 0; !found && i < COUNT_OF(paths); i++) {
        char *text;
        errno = os_read_file(paths[i], &text, NULL);
        if (errno == ENOENT)
            continue;
        if (errno)
            return fail_errno(why, "cannot look up %s '%s' in %s", kind, name, paths[i]);
        found = *name && !strchr(name, ':') && search(text, name, &number);
        free(text);
        break;
    }
    if (found)
        *id = number;
    return found || fail(why, "unknown %s '%s'", kind, name);
}

bool find_user(const char *name, uid_t *uid, struct failure *why)
{
    return find_id("user", "/etc/passwd", name, uid, why);
}

bool find_group(const char *name, gid_t *gid, struct failure *why)
{
    return find_id("group", "/etc/group", name, gid, why);
}

bool find_owner(const char *user, const char *group, struct owner *owner, struct failure *why)
{
    return find_user(user, &owner->uid, why) && find_group(group, &owner->gid, why);
}
