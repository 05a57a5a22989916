#include "linux/mount_table.h"

#include "core/os.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

bool mount_table_open(struct mount_table *table, struct failure *why)
{
    errno = os_read_file("/proc/mounts", &table->text, &table->unread);
    return errno == 0 || fail_errno(why, "cannot read /proc/mounts");
}

/* The kernel writes blanks and backslashes as \ooo. */
static char *unescape(char *path)
{
    char *out = path;
    for (const char *in = path; *in; in++) {
        if (*in == '\\' && strspn(in + 1, "01234567") >= 3) {
            *out++ = (char)((in[1] & 3) << 6 | (in[2] & 7) << 3 | (in[3] & 7));
            in += 3;
        } else {
            *out++ = *in;
        }
    }
    *out = '\0';
    return path;
}

bool mount_table_previous(struct mount_table *table)
{
    while (table->unread > 0) {
        table->text[--table->unread] = '\0';
        while (table->unread > 0 && table->text[table->unread - 1] != '\n')
            table->unread--;
        char *rest = table->text + table->unread;
        rest += strcspn(rest, " "); /* the source, which may be empty */
        char *path = next_field(&rest, " ");
        table->type = next_field(&rest, " ");
        if (table->type) {
            table->path = unescape(path);
            return true;
        }
    }
    return false;
}

void mount_table_close(struct mount_table *table)
{
    free(table->text);
}
