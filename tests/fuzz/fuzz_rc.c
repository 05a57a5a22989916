/* Any bytes as init.rc, its import, a property file, ueventd.rc and an fstab line. What parses is
 * then booted on the fake system and shut down. */
#include "../host/init/fake_os.h"
#include "rc/fstab.h"
#include "rc/ueventd.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

static void check_diagnostic(const struct rc_diagnostic *diagnostic)
{
    assert(diagnostic->place.line > 0 && *diagnostic->message);
}

static void parse_small_formats(const char *text, size_t size)
{
    struct rc_devices devices = {0};
    char *copy = malloc(size + 1);
    assert(copy);
    rc_parse_ueventd(&devices, "/ueventd.rc", memcpy(copy, text, size), size, check_diagnostic);
    free(copy);
    rc_device_rule_for(&devices, "/dev/block/mmcblk0p1");
    arena_free(&devices.arena);

    char *line = strndup(text, size);
    assert(line);
    rc_parse_fstab_line(line, &(struct rc_fstab_entry){0}, &(struct failure){0});
    free(line);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char command_line[] = "androidboot.selinux=permissive androidboot.a=1";
    const char *text = (const char *)data;
    parse_small_formats(text, size);

    const char *feed = memchr(text, '\f', size);
    size_t first = feed ? (size_t)(feed - text) : size;
    fake_reset(NULL);
    fake_add_file("/proc/cmdline", command_line, strlen(command_line));
    fake_add_file("/se-policy", "", 0);
    fake_add_file("/init.rc", text, first);
    static const char *const others[] = {"/d/a.rc", "/default.prop", "/property_contexts",
                                         "/system/etc/init/a.rc"};
    for (size_t i = 0; feed && i < COUNT_OF(others); i++)
        fake_add_file(others[i], feed + 1, size - first - 1);

    struct init init = {0};
    init_boot(&init, "/init.rc");
    fake_run(&init, 30000, 300);
    shutdown_request(&init, "shutdown", &(struct failure){0});
    fake_run(&init, 30000, 300);
    init_free(&init);
    return 0;
}
