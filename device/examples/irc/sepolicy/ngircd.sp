# Written by `handset learn`. Edit it freely: learning again only adds lines.
{
domain ngircd_t;
program /system/bin/ngircd;
allow /proc/sys/kernel/cap_last_cap r;
allow /run/ngircd/* r,o,c,e;
allownet -protocol tcp -port 6667 server;
allowcom -unix self w;
allowpriv cap_setgid;
allowpriv cap_setuid;
allowpriv statfs;
}
