/* /property_contexts: lines of NAME CONTEXT [exact|prefix], which give each property a label. */
#pragma once

#include "rc/arena.h"

struct property_contexts {
    struct arena arena;
    struct property_rule *rules;
};

/* Keeps the rules that it had if the file has an error. */
bool property_contexts_load(struct property_contexts *contexts, struct failure *why);

/* An exact rule wins, then the longest prefix, then "*". Returns NULL if none matches. */
const char *property_contexts_find(const struct property_contexts *contexts, const char *name);

void property_contexts_free(struct property_contexts *contexts);
