$(eval $(call program,system/bin/debuggerd,main.c core.c $(LIB)/command.c $(LIB)/control.c))
