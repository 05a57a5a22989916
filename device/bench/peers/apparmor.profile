# What bench.te allows bench_t, in AppArmor's terms.
abi <kernel>,

profile bench {
  /system/** r,
  /system/lib/** mr,
  /system/bin/* mrix,
  /dev/{null,tty,zero} rw,
  /dev/socket/log w,
  /dev/{,u}random r,
  /proc/filesystems r,
  /proc/[0-9]*/** r,
  /sys/devices/system/cpu/online r,
  /tmp/bench/{,**} rwk,

  network inet stream,
  network inet dgram,
  network unix,
  signal peer=bench,
}
