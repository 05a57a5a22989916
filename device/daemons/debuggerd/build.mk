$(eval $(call program,system/bin/debuggerd,\
	debuggerd/main.c debuggerd/core.c framework/command.c framework/control.c))
