#pragma once

#include "core/os.h"

/* /dev, /dev/pts, /proc and /sys, unless they are mounted already. */
bool mount_kernel_file_systems(struct failure *why);

/* mount, mount_all, swapon_all, umount and umount_all. */
enum outcome mounts_run_command(struct command *command);
