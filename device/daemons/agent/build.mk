$(eval $(call program,system/bin/agent,agent/agent.c,-lselinux))
