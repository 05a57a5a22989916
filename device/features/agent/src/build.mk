$(eval $(call program,system/bin/agent,agent.c,-lselinux))
