$(eval $(call program,system/bin/mountd,mountd/main.c))
