# The web server reads its pages and appends to its log. The rest of /data is closed to it.
{
domain lighttpd_t;
program /system/bin/lighttpd;
include daemon.sp;

allow /data/www/** r,s;
allow /data/log/lighttpd/* a,c;

allownet -protocol tcp -port 80 server;
allowpriv cap_net_bind_service;
}
