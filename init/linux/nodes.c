#include "linux/nodes.h"

#include "core/log.h"
#include "linux/accounts.h"
#include "linux/file_commands.h"
#include "linux/files.h"
#include "linux/policy.h"
#include "rc/ueventd.h"
#include "rc/wildcard.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#define RULES_PATH "/ueventd.rc"
#define PORT_LINKS "/dev/virtio-ports"
#define PARTITION_LINKS "/dev/block/by-name"
#define NODE_PATH_BYTES 320

static struct rc_devices devices;

static void log_diagnostic(const struct rc_diagnostic *d)
{
    log_at(d->is_error ? LEVEL_ERROR : LEVEL_WARNING, d->place, "%s: %s",
           d->is_error ? "error" : "warning", d->message);
}

void nodes_load_rules(void)
{
    char *text;
    size_t size;
    int error = os_read_file(RULES_PATH, &text, &size);
    if (!error)
        rc_parse_ueventd(&devices, RULES_PATH, text, size, log_diagnostic);
    else if (error != ENOENT)
        log_line(LEVEL_ERROR, "cannot read " RULES_PATH ": %s", strerror(error));
    free(text);
}

static bool apply_rule(const struct rc_device_rule *rule, const char *path, struct failure *why)
{
    struct owner owner = {0};
    return find_owner(rule->user, rule->group, &owner, why) &&
           set_owner_and_mode(path, owner, rule->mode, why);
}

/* `path` is a directory that matches the pattern so far; `rest` is what is left of that. */
static void apply_below(const struct rc_device_rule *rule, const char *path, const char *rest)
{
    char part[NODE_PATH_BYTES], child[NODE_PATH_BYTES];
    struct failure why;
    if (!*rest) {
        if (access(path, F_OK) == 0 && !apply_rule(rule, path, &why))
            log_at(LEVEL_ERROR, rule->place, "%s", why.text);
        return;
    }
    int length = (int)strcspn(++rest, "/");
    snprintf(part, sizeof(part), "%.*s", length, rest);
    if (!part[strcspn(part, "*?[")]) {
        if (snprintf(child, sizeof(child), "%s/%s", path, part) < NODE_PATH_BYTES)
            apply_below(rule, child, rest + length);
        return;
    }
    DIR *directory = opendir(path);
    if (!directory)
        return;
    for (const struct dirent *entry; (entry = readdir(directory));) {
        if (entry->d_name[0] != '.' && wildcard_matches(part, entry->d_name, true) &&
            snprintf(child, sizeof(child), "%s/%s", path, entry->d_name) < NODE_PATH_BYTES)
            apply_below(rule, child, rest + length);
    }
    closedir(directory);
}

static void apply_to_attribute(const struct rc_device_rule *rule, const char *device)
{
    char rest[NODE_PATH_BYTES];
    if (snprintf(rest, sizeof(rest), "/%s", rule->attribute) < NODE_PATH_BYTES)
        apply_below(rule, device, rest);
}

/* For a star that spans slashes: tries each device below `path`, and follows no link down. */
static void apply_at_any_depth(const struct rc_device_rule *rule, char path[NODE_PATH_BYTES])
{
    size_t end = strlen(path), literal = strcspn(rule->pattern, "*?[");
    DIR *directory = opendir(path);
    if (!directory)
        return;
    for (const struct dirent *entry; (entry = readdir(directory));) {
        if (entry->d_name[0] == '.' || entry->d_type == DT_REG)
            continue;
        size_t length =
            end + snprintf(path + end, NODE_PATH_BYTES - end, "/%s/uevent", entry->d_name);
        if (length >= NODE_PATH_BYTES || strncmp(path, rule->pattern, literal) != 0)
            continue;
        bool is_device = access(path, F_OK) == 0;
        path[length - strlen("/uevent")] = '\0';
        if (is_device && wildcard_matches(rule->pattern, path, false))
            apply_to_attribute(rule, path);
        if (entry->d_type == DT_DIR)
            apply_at_any_depth(rule, path);
    }
    closedir(directory);
}

static void apply_to_existing(const struct rc_device_rule *rule)
{
    char pattern[NODE_PATH_BYTES];
    if (snprintf(pattern, sizeof(pattern), "%s%s%s", rule->pattern, rule->attribute ? "/" : "",
                 rule->attribute ? rule->attribute : "") >= NODE_PATH_BYTES)
        return;
    apply_below(rule, "", pattern);
    if (rule->attribute && rule->star_spans_slashes && strchr(rule->pattern, '*')) {
        pattern[strcspn(pattern, "*?[")] = '\0';
        *strrchr(pattern, '/') = '\0';
        apply_at_any_depth(rule, pattern);
    }
}

bool nodes_add_rule(char *const *args, struct failure *why)
{
    if (!after_prefix(args[0], "/dev/"))
        return fail(why, "%s is not in /dev", args[0]);
    if (!find_owner(args[2], args[3], &(struct owner){0}, why) ||
        !rc_add_device_rule(&devices, (struct rc_place){0}, args, 4, why))
        return false;
    apply_to_existing(devices.rules);
    return true;
}

void nodes_apply_sysfs_rules(const struct uevent *event)
{
    char device[NODE_PATH_BYTES];
    snprintf(device, sizeof(device), "/sys%s", event ? event->devpath : "");
    /* The list has the last line first, and that one must have the last word. */
    for (const struct rc_device_rule *done = NULL; done != devices.rules;) {
        const struct rc_device_rule *next = NULL;
        for (const struct rc_device_rule *rule = devices.rules; rule != done; rule = rule->next) {
            if (rule->attribute)
                next = rule;
        }
        if (!next)
            return;
        if (!event)
            apply_to_existing(next);
        else if (rc_sysfs_rule_matches(next, device, event->subsystem))
            apply_to_attribute(next, device);
        done = next;
    }
}

static bool node_path(const struct uevent *event, char path[NODE_PATH_BYTES])
{
    const char *directory = "/dev", *name = event->devname;
    if (equal(event->subsystem, "block"))
        directory = "/dev/block";
    else if (equal(event->subsystem, "mtd"))
        directory = "/dev/mtd";
    for (const struct rc_subsystem *each = devices.subsystems; each; each = each->next) {
        const char *slash = strrchr(event->devpath, '/');
        if (!equal(each->name, event->subsystem))
            continue;
        directory = each->directory;
        if (each->name_from_devpath && slash)
            name = slash + 1;
    }
    return *event->devname && !strstr(name, "..") &&
           snprintf(path, NODE_PATH_BYTES, "%s/%s", directory, name) < NODE_PATH_BYTES;
}

static bool make_node(const struct uevent *event, const char *path, bool keep_existing,
                      struct failure *why)
{
    struct stat status;
    bool exists = lstat(path, &status) == 0; /* devtmpfs may have been quicker */
    dev_t number = makedev(event->major, event->minor);
    if (exists && status.st_rdev != number) /* its removal was among events that were lost */
        exists = unlink(path) != 0;
    if (exists && keep_existing)
        return true;
    if (exists && policy_label_for(path, status.st_mode))
        policy_restore_label(path, false, why);
    if (!exists) {
        /* It is born with its label and no permissions, so nobody can open it too early. */
        mode_t kind = equal(event->subsystem, "block") ? S_IFBLK : S_IFCHR;
        if (!make_parents(path, why) || !policy_begin_creating(path, kind, why))
            return false;
        int made = mknod(path, kind, number);
        policy_end_creating();
        if (made != 0)
            return fail_errno(why, "cannot make %s", path);
    }

    const struct rc_device_rule *rule = rc_device_rule_for(&devices, path);
    if (!rule)
        return set_owner_and_mode(path, (struct owner){0}, event->mode ? event->mode : 0600, why);
    if (!apply_rule(rule, path, why))
        log_at(LEVEL_ERROR, rule->place, "%s: %s", path, why->text);
    return true;
}

/* The name comes from a disk or a host, and is not trusted. */
static bool make_named_link(const char *directory, const char *name, const char *node,
                            struct failure *why)
{
    char path[NODE_PATH_BYTES];
    if (!*name || *name == '.' || strchr(name, '/'))
        return true;
    snprintf(path, sizeof(path), "%s/%s", directory, name);
    return make_parents(path, why) && (make_symlink(node, path, why) || why->error == EEXIST);
}

static bool make_links(const struct uevent *event, const char *node, struct failure *why)
{
    if (!equal(event->subsystem, "virtio-ports"))
        return make_named_link(PARTITION_LINKS, event->partname, node, why);
    char attribute[NODE_PATH_BYTES], name[128];
    snprintf(attribute, sizeof(attribute), "/sys%s/name", event->devpath);
    read_short_file(attribute, name, sizeof(name)); /* the host may name the port only later */
    return make_named_link(PORT_LINKS, name, node, why);
}

void nodes_add(const struct uevent *event, bool keep_existing)
{
    char path[NODE_PATH_BYTES];
    struct failure why;
    if (node_path(event, path) &&
        !(make_node(event, path, keep_existing, &why) && make_links(event, path, &why)))
        log_line(LEVEL_ERROR, "%s", why.text);
}

static void remove_links(const char *path, const char *node)
{
    DIR *directory = opendir(path);
    if (!directory)
        return;
    for (const struct dirent *entry; (entry = readdir(directory));) {
        char target[NODE_PATH_BYTES] = "";
        if (readlinkat(dirfd(directory), entry->d_name, target, sizeof(target) - 1) > 0 &&
            equal(target, node))
            unlinkat(dirfd(directory), entry->d_name, 0);
    }
    closedir(directory);
}

void nodes_remove(const struct uevent *event)
{
    char path[NODE_PATH_BYTES];
    if (!node_path(event, path))
        return;
    if (equal(event->subsystem, "virtio-ports"))
        remove_links(PORT_LINKS, path);
    else if (*event->partname)
        remove_links(PARTITION_LINKS, path);
    if (unlink(path) != 0 && errno != ENOENT)
        log_line(LEVEL_ERROR, "cannot remove %s: %s", path, strerror(errno));
}
