$(eval $(call program,system/bin/mountd,main.c))
