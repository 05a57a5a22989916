/* The last step of a shutdown, when no other process is left. */
#include "core/log.h"
#include "linux/mount_table.h"

#include <errno.h>
#include <linux/reboot.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <unistd.h>

static void unmount_storage(void)
{
    static const char in_memory[] = "rootfs ramfs tmpfs devtmpfs devpts proc sysfs selinuxfs "
                                    "cgroup cgroup2 debugfs tracefs configfs binder";
    struct mount_table table;
    struct failure why;
    if (!mount_table_open(&table, &why)) {
        log_line(LEVEL_ERROR, "%s", why.text);
        return;
    }
    while (mount_table_previous(&table)) {
        if (word_index(in_memory, table.type) >= 0)
            continue;
        if (umount(table.path) == 0)
            log_line(LEVEL_INFO, "unmounted %s", table.path);
        else if (mount(NULL, table.path, NULL, MS_REMOUNT | MS_RDONLY, NULL) == 0)
            log_line(LEVEL_INFO, "%s is in use, and was made read-only", table.path);
        else
            log_line(LEVEL_ERROR, "cannot unmount %s: %s", table.path, strerror(errno));
    }
    mount_table_close(&table);
}

void os_halt(bool restart, const char *reason)
{
    unmount_storage();
    sync();
    unsigned command = LINUX_REBOOT_CMD_POWER_OFF;
    if (restart)
        command = *reason ? LINUX_REBOOT_CMD_RESTART2 : LINUX_REBOOT_CMD_RESTART;
    syscall(SYS_reboot, LINUX_REBOOT_MAGIC1, LINUX_REBOOT_MAGIC2, command, reason);
    log_line(LEVEL_FATAL, "the kernel refuses to %s: %s", restart ? "reboot" : "power off",
             strerror(errno));
}
