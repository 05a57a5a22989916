/* Single mounts. mount_all.h has the commands on a whole fstab. */
#pragma once

#include "core/os.h"
#include "rc/values.h"

#define MOUNT_RESTRICTIONS (MS_RDONLY | MS_NOSUID | MS_NODEV | MS_NOEXEC)
#define MOUNT_PROPAGATION (MS_PRIVATE | MS_SHARED | MS_SLAVE | MS_UNBINDABLE)

/* /dev, /dev/pts, /proc and /sys, unless they are mounted already. */
bool mount_kernel_file_systems(struct failure *why);

/* Whether the source is awaited, and still has time to appear. */
bool mount_must_wait(const struct rc_mount *what, const struct command *command);

/* Whether `listed`, a source in /proc/mounts, is what mounting this would give. */
bool mount_has_source(const struct rc_mount *what, const char *listed);

bool mount_one(const struct rc_mount *what, struct failure *why);
bool unmount(const char *path, struct failure *why);

/* Remounts with these flags and options, and lifts no restriction that the mount has. */
bool mount_restrict(const char *path, unsigned long flags, const char *options,
                    struct failure *why);

/* Makes the point of a failed mount read-only, so that no write lands on the root file system and
 * passes for saved. */
void mount_seal_point(const struct rc_mount *failed);

/* mount, swapoff and umount. */
enum outcome mounts_run_command(struct command *command);
