# Written by `handset learn`. Edit it freely: learning again only adds lines.
{
domain irssi_t;
program /system/bin/irssi-headless;
allowdev -root /dev;
allow /data/irssi/* r,o,c,e,s;
allow /data/irssi/logs/** a,c;
allow /dev/tty r,o;
allow /run/irssi/* r,o,c,s;
allownet -protocol tcp -port 6667 client;
allownet -protocol netlink use;
allowcom -unix self w;
}
