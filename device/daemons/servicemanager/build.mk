$(O)/service_manager.o: $(AOSP_SERVICEMANAGER)/service_manager.c
	@mkdir -p $(@D)
	$(CC) $(AOSP_COMPILE) -Dgetcon=getcon_or_placeholder -Dgetpidcon=getpidcon_or_placeholder \
		-c -o $@ $<

$(eval $(call program,system/bin/servicemanager,\
	servicemanager/shim.c $(O)/service_manager.o $(O)/binder-musl.o,-Iservicemanager/shim -lselinux))
