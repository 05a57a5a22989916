$(eval $(call program,system/bin/installd,installd/main.c installd/archive.c installd/tree.c \
	$(FRAMEWORK),$(ZIP_CFLAGS) $(ZIP_LDFLAGS) -lminizip -lz))
