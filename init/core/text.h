/* A string that grows. */
#pragma once

#include "rc/base.h"

struct text {
    char *bytes; /* from malloc; NULL while empty */
    size_t size, room;
    bool incomplete; /* memory ran out */
};

void text_add(struct text *text, const char *format, ...) PRINTF_LIKE(2);
