$(eval $(call program,system/bin/logd,logd/logd.c logd/audit.c logd/journal.c))
