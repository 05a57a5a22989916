#!/bin/sh
# Inside fresh namespaces: furnishes the root folder $1 and runs its /init as process 1.
set -eu
cd "$1"
mount --rbind /usr usr
mount -t tmpfs tmpfs dev
touch dev/null dev/kmsg
mount --bind /dev/null dev/null
mount --bind log dev/kmsg
mount -t proc proc proc
mount --bind cmdline proc/cmdline
# The host's settings and devices stay out of init's reach.
mount -t tmpfs -o ro tmpfs proc/sys
mount -t tmpfs -o ro tmpfs sys
exec /usr/sbin/chroot . /init
