/* Memory that is allocated piece by piece and freed all at once. */
#pragma once

#include "rc/base.h"

struct arena {
    struct arena_block *blocks;
    bool exhausted; /* an allocation has failed */
};

/* Both return NULL when memory runs out. New memory is zeroed. */
void *arena_alloc(struct arena *arena, size_t size);
char *arena_copy(struct arena *arena, const char *text);

void arena_free(struct arena *arena);
