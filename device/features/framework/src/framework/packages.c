#include "framework/packages.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

bool package_name_is_valid(const char *name)
{
    size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_.");
    return name[0] >= 'a' && name[0] <= 'z' && name[length] == '\0' && length <= PACKAGE_MAX_NAME &&
           strchr(name, '.') && !strstr(name, "..") && name[length - 1] != '.';
}

static bool has_code_in(struct package *package, const char *parent, const char *name)
{
    snprintf(package->code_dir, sizeof(package->code_dir), "%s/%s", parent, name);
    return access(package->code_dir, F_OK) == 0;
}

bool package_describe(const char *name, struct package *package, struct reply *reply)
{
    *package = (struct package){.origin = PACKAGE_ABSENT};
    if (!package_name_is_valid(name))
        return reply_fail(reply, "'%.80s' is not a package name, such as org.example.notes", name);

    snprintf(package->name, sizeof(package->name), "%s", name);
    snprintf(package->data_dir, sizeof(package->data_dir), APP_DATA_DIR "/%s", name);
    if (has_code_in(package, PLATFORM_APP_DIR, name))
        package->origin = PACKAGE_PLATFORM;
    else if (has_code_in(package, INSTALLED_APP_DIR, name))
        package->origin = PACKAGE_INSTALLED;
    return true;
}

bool package_find(const char *name, struct package *package, struct reply *reply)
{
    if (!package_describe(name, package, reply))
        return false;
    return package->origin != PACKAGE_ABSENT || reply_fail(reply, "%s is not installed", name);
}
