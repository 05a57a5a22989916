#include "linux/selinuxfs.h"

#include "linux/files.h"

#include <fcntl.h>
#include <selinux/selinux.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PATH_BYTES 400

/* The numbers in the answer of the file `access`. */
enum {
    ALLOWED,
    DECIDED,
    AUDIT_ALLOW,
    AUDIT_DENY,
    SEQUENCE,
    FLAGS,
    FIELD_COUNT,
};

static char mount_point[256];

bool selinuxfs_set_mount(const char *path)
{
    set_selinuxmnt(path);
    return (size_t)snprintf(mount_point, sizeof(mount_point), "%s", path) < sizeof(mount_point);
}

static int read_number(const char *path)
{
    char text[16];
    return read_short_file(path, text, sizeof(text)) == 0 && *text ? (int)strtoul(text, NULL, 10)
                                                                   : -1;
}

int selinuxfs_enforcing(void)
{
    char path[PATH_BYTES];
    snprintf(path, sizeof(path), "%s/enforce", mount_point);
    return read_number(path);
}

unsigned selinuxfs_class(const char *name)
{
    char path[PATH_BYTES];
    snprintf(path, sizeof(path), "%s/class/%s/index", mount_point, name);
    int number = read_number(path);
    return number > 0 ? number : 0;
}

/* The kernel answers on the descriptor that took the question. */
static bool ask_kernel(char *text, size_t size)
{
    char path[PATH_BYTES];
    snprintf(path, sizeof(path), "%s/access", mount_point);
    int fd = open(path, O_RDWR | O_CLOEXEC);
    ssize_t got = fd >= 0 && write_all(fd, text, strlen(text)) ? read(fd, text, size - 1) : -1;
    close_quietly(fd);
    text[got > 0 ? got : 0] = '\0';
    return got > 0;
}

bool selinuxfs_decide(const char *source, const char *target, const char *class_name,
                      const char *permission, struct selinuxfs_decision *decision)
{
    char text[4096];
    snprintf(text, sizeof(text), "%s/class/%s/perms/%s", mount_point, class_name, permission);
    unsigned class = selinuxfs_class(class_name);
    int number = class ? read_number(text) : -1;
    if (number < 1 || number > 32)
        return false;
    uint32_t wanted = UINT32_C(1) << (number - 1), fields[FIELD_COUNT];
    size_t length = snprintf(text, sizeof(text), "%s %s %u %x", source, target, class, wanted);
    if (length >= sizeof(text) || !ask_kernel(text, sizeof(text)))
        return false;
    char *rest = text;
    for (size_t i = 0; i < FIELD_COUNT; i++)
        fields[i] = strtoul(rest, &rest, i == SEQUENCE ? 10 : 16);
    *decision = (struct selinuxfs_decision){
        .allowed = fields[ALLOWED] & wanted,
        .audited_if_denied = fields[AUDIT_DENY] & wanted,
        .permissive_domain = fields[FLAGS] & SELINUX_AVD_FLAGS_PERMISSIVE,
    };
    return true;
}
