#pragma once

#include "core/os.h"

/* The commands on an fstab: mount_all, swapon_all and umount_all. */
enum outcome mount_all_run_command(struct command *command);
