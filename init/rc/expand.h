/* Property names, and their expansion in words: ${name}, ${name:-default}, $name and $$. */
#pragma once

#include "rc/arena.h"

struct rc_properties {
    const char *(*get)(void *context, const char *name); /* NULL if unset */
    void *context;
};

/* A property that mirrors a kernel argument, and its value without one (NULL: it stays unset). */
struct rc_boot_property {
    const char *name, *origin, *fallback;
};
extern const struct rc_boot_property rc_boot_properties[6];

bool rc_is_property_name(const char *name);

/* Holds the references in `word` to the syntax, without looking any up. */
bool rc_check_references(const char *word, struct failure *why);

/* Returns the expanded word in `arena`, or NULL. */
char *rc_expand(const char *word, const struct rc_properties *properties, struct arena *arena,
                struct failure *why);

/* The same for a list that ends with NULL. */
char **rc_expand_all(char *const *words, const struct rc_properties *properties,
                     struct arena *arena, struct failure *why);
