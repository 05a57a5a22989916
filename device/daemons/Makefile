# The handset's own programs. Each folder's build.mk adds its part.
# `make O=DIR CC=... DESTDIR=... install` fills DESTDIR with root/, system/ and data/ overlays.
O ?= out
COMPILE = -std=c17 -D_GNU_SOURCE -Wall -Wextra -Werror -fstack-protector-strong -I. $(CFLAGS)

.DEFAULT_GOAL := install
.PHONY: install

# $(call program,PATH,SOURCES[,FLAGS[,COMPILER]]) builds DESTDIR/PATH.
define program
install: $$(DESTDIR)/$1
$$(DESTDIR)/$1: $2 $$(wildcard */*.h)
	@mkdir -p $$(@D)
	$(or $4,$$(CC)) $$(COMPILE) $$(LDFLAGS) -o $$@ $2 $3
endef

include $(sort $(wildcard */build.mk))
