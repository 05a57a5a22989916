# Writing to the system log.
allow /dev/log o;
allowcom -unix logd_t w;
