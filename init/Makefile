# make [O=DIR] [CC=...] [CFLAGS=...] [LDFLAGS=...] [LDLIBS=...] [all | rcparse | install | clean]
# rcparse needs only a C library; the other programs also need libselinux.

O ?= out
CFLAGS ?= -Os
WERROR ?= -Werror

RC := rc/arena.c rc/base.c rc/checks.c rc/expand.c rc/imports.c rc/keywords.c rc/options.c \
	rc/sections.c rc/table.c rc/tokenizer.c rc/values.c
RCPARSE_SOURCES := cmd/rcparse.c linux/files.c $(RC)

OWN_CFLAGS := -std=c17 -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -I. -Wall -Wextra $(WERROR) \
	-ffunction-sections -fdata-sections
objects = $(patsubst %.c,$(O)/obj/%.o,$(1))

.PHONY: all rcparse clean
all: rcparse
rcparse: $(O)/rcparse

$(O)/rcparse: $(call objects,$(RCPARSE_SOURCES))
	$(CC) $(CFLAGS) $(LDFLAGS) -Wl,--gc-sections -o $@ $^

$(O)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(OWN_CFLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

clean:
	rm -rf $(O)/obj $(O)/rcparse

-include $(wildcard $(O)/obj/*/*.d)
