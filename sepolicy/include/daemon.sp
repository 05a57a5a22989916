# What most daemons start from.

# This grants nothing: it lets the daemon's own allow lines name device nodes.
allowdev -root /dev;
include syslog.sp;
