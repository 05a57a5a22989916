/* installd: puts apps from the card into /data/app, and gives each a uid and a data directory.
 * It is root because it gives files away. */
#include "control.h"
#include "framework/seapp.h"
#include "installd/archive.h"
#include "installd/tree.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <syslog.h>
#include <unistd.h>

#define CARD "/sdcard/"

/* Code arrives and leaves by rename, so nobody sees half a version. No package can have these
 * names. */
#define STAGING_DIR INSTALLED_APP_DIR "/.staging"
#define REPLACED_PREFIX ".replaced-"

static bool uid_is_taken(DIR *data, uid_t uid)
{
    rewinddir(data);
    for (struct dirent *entry; (entry = readdir(data));) {
        struct stat status;
        if (package_name_is_valid(entry->d_name) &&
            fstatat(dirfd(data), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
            status.st_uid == uid)
            return true;
    }
    return false;
}

static bool choose_uid(const struct package *package, uid_t *uid, struct reply *reply)
{
    struct seapp_identity identity;
    if (!seapp_lookup(SEAPP_CONTEXTS, package, &identity, reply))
        return false;
    DIR *data = opendir(APP_DATA_DIR);
    if (!data)
        return reply_fail(reply, APP_DATA_DIR ": %s", strerror(errno));

    *uid = identity.first_uid;
    while (*uid <= identity.last_uid && uid_is_taken(data, *uid))
        ++*uid;
    closedir(data);
    return *uid <= identity.last_uid ||
           reply_fail(reply, SEAPP_CONTEXTS " has no free uid for %s", package->name);
}

static bool ensure_data_dir(const struct package *package, struct reply *reply)
{
    /* One that is still root's was cut short between mkdir and chown. */
    struct stat status;
    if (lstat(package->data_dir, &status) == 0 && status.st_uid != 0)
        return true;

    uid_t uid = 0;
    if (!choose_uid(package, &uid, reply))
        return false;
    if ((mkdir(package->data_dir, 0700) < 0 && errno != EEXIST) ||
        lchown(package->data_dir, uid, uid) < 0)
        return reply_fail(reply, "%s: %s", package->data_dir, strerror(errno));
    return true;
}

/* Ends a replacement, finished or not: the old code goes if the new is there, and else returns. */
static void settle_replacement(const char *name)
{
    char replaced[PACKAGE_MAX_PATH], current[PACKAGE_MAX_PATH];
    snprintf(replaced, sizeof(replaced), INSTALLED_APP_DIR "/" REPLACED_PREFIX "%.63s", name);
    snprintf(current, sizeof(current), INSTALLED_APP_DIR "/%.63s", name);
    if (access(current, F_OK) == 0)
        remove_tree(replaced);
    else
        rename(replaced, current);
}

/* JFFS2 has no RENAME_EXCHANGE. */
static bool move_into_place(const struct package *package, struct reply *reply)
{
    char replaced[PACKAGE_MAX_PATH];
    snprintf(replaced, sizeof(replaced), INSTALLED_APP_DIR "/" REPLACED_PREFIX "%s", package->name);
    bool moved = (rename(package->code_dir, replaced) == 0 || errno == ENOENT) &&
                 rename(STAGING_DIR, package->code_dir) == 0;
    if (!moved)
        reply_fail(reply, "%s: %s", package->code_dir, strerror(errno));
    settle_replacement(package->name);
    return moved;
}

static bool install_staged(const char *name, struct reply *reply)
{
    struct package package;
    if (!package_describe(name, &package, reply))
        return false;
    if (package.origin == PACKAGE_PLATFORM)
        return reply_fail(reply, "%s is part of the system image", name);

    /* A new app must not inherit what an earlier one of its name left. */
    bool is_new = package.origin == PACKAGE_ABSENT;
    if (is_new && !remove_tree(package.data_dir))
        return reply_fail(reply, "%s is in the way: %s", package.data_dir, strerror(errno));

    package.origin = PACKAGE_INSTALLED;
    if (ensure_data_dir(&package, reply) && move_into_place(&package, reply))
        return true;
    if (is_new)
        remove_tree(package.data_dir);
    return false;
}

static void install(char **args, struct reply *reply)
{
    const char *archive = args[0];
    if (strncmp(archive, CARD, strlen(CARD)) != 0 || strstr(archive, "/../")) {
        reply_fail(reply, "%s: archives are installed from the card, " CARD, archive);
        return;
    }

    char name[PACKAGE_MAX_NAME + 1];
    if (archive_unpack(archive, STAGING_DIR, name, reply) && install_staged(name, reply)) {
        syslog(LOG_INFO, "installed %s", name);
        reply_line(reply, "Installed %s", name);
    }
    remove_tree(STAGING_DIR);
}

static void uninstall(char **args, struct reply *reply)
{
    struct package package;
    if (!package_find(args[0], &package, reply))
        return;
    if (package.origin == PACKAGE_PLATFORM)
        reply_fail(reply, "%s is part of the system image", package.name);
    else if (rename(package.code_dir, STAGING_DIR) < 0 || !remove_tree(STAGING_DIR) ||
             !remove_tree(package.data_dir))
        reply_fail(reply, "cannot remove %s: %s", package.name, strerror(errno));
    else
        reply_line(reply, "Uninstalled %s", package.name);
}

static void prepare(char **args, struct reply *reply)
{
    struct package package;
    if (package_find(args[0], &package, reply))
        ensure_data_dir(&package, reply);
}

static void recover_from_interruption(void)
{
    remove_tree(STAGING_DIR);
    DIR *apps = opendir(INSTALLED_APP_DIR);
    if (!apps) {
        syslog(LOG_ERR, INSTALLED_APP_DIR ": %s", strerror(errno));
        return;
    }
    for (struct dirent *entry; (entry = readdir(apps));) {
        if (strncmp(entry->d_name, REPLACED_PREFIX, strlen(REPLACED_PREFIX)) == 0)
            settle_replacement(entry->d_name + strlen(REPLACED_PREFIX));
    }
    closedir(apps);
}

static const struct command commands[] = {
    {"install", "ARCHIVE", 1, 1, install},
    {"uninstall", "PACKAGE", 1, 1, uninstall},
    {"prepare", "PACKAGE", 1, 1, prepare},
    {0},
};

int main(void)
{
    openlog("installd", LOG_PID, LOG_DAEMON);
    int listener = control_listener("installd");
    umask(S_IWGRP | S_IWOTH);
    recover_from_interruption();
    for (;;)
        control_serve_one(listener, commands);
}
