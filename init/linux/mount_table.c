#include "linux/mount_table.h"

#include "core/os.h"
#include "rc/fstab.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

bool mount_table_open(struct mount_table *table, struct failure *why)
{
    errno = os_read_file("/proc/mounts", &table->text, &table->unread);
    return errno == 0 || fail_errno(why, "cannot read /proc/mounts");
}

bool mount_table_previous(struct mount_table *table)
{
    while (table->unread > 0) {
        table->text[--table->unread] = '\0';
        while (table->unread > 0 && table->text[table->unread - 1] != '\n')
            table->unread--;
        char *rest = table->text + table->unread;
        table->source =
            *rest == ' ' || !*rest ? "" : rc_unescape_mount_field(next_field(&rest, " "));
        char *path = next_field(&rest, " ");
        table->type = next_field(&rest, " ");
        if (table->type) {
            table->path = rc_unescape_mount_field(path);
            table->options = rest;
            return true;
        }
    }
    return false;
}

bool mount_table_find(struct mount_table *table, const char *path)
{
    char real[PATH_MAX];
    bool exists = realpath(path, real);
    while (exists && mount_table_previous(table)) {
        if (equal(table->path, real))
            return true;
    }
    return false;
}

void mount_table_close(struct mount_table *table)
{
    free(table->text);
}
