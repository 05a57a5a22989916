# Debian's archives of these two are built for glibc.
ZIP_LIBRARIES = -Wl,-Bstatic -lminizip -lz -Wl,-Bdynamic
$(eval $(call program,system/bin/installd,installd/main.c installd/archive.c installd/tree.c \
	$(FRAMEWORK),$$(ZIP_LIBRARIES),$(GLIBC_CC)))
