# AOSP's sources are compiled as they are, so their warnings are not ours to fix.
AOSP_COMPILE = $(COMPILE) -w -Iservicemanager/shim

$(O)/binder-musl.o: BINDER_CC = $(CC)
$(O)/binder-glibc.o: BINDER_CC = $(GLIBC_CC)
$(O)/binder-musl.o $(O)/binder-glibc.o: $(AOSP)/cmds/servicemanager/binder.c
	@mkdir -p $(@D)
	$(BINDER_CC) $(AOSP_COMPILE) -c -o $@ $<

COMPILE += -isystem $(AOSP)/cmds/servicemanager
FRAMEWORK = $(LIB)/command.c $(LIB)/control.c framework/packages.c framework/seapp.c
