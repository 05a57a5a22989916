$(eval $(call program,system/bin/sh,sh/sh.c))
$(eval $(call program,root/sbin/sh,sh/sh.c))
