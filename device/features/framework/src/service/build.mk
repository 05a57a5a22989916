$(eval $(call program,system/bin/service,\
	service/main.c $(LIB)/command.c framework/services.c $(O)/binder-musl.o))

install: $(DESTDIR)/system/bin/am $(DESTDIR)/system/bin/pm
$(DESTDIR)/system/bin/am $(DESTDIR)/system/bin/pm: | $(DESTDIR)/system/bin/service
	ln -sf service $@
