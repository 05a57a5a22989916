#include "core/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void text_add(struct text *text, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    size_t needed = text->size + vsnprintf(NULL, 0, format, args) + 1;
    va_end(args);
    if (needed > text->room) {
        char *larger = realloc(text->bytes, 2 * needed);
        if (!larger) {
            text->incomplete = true;
            return;
        }
        text->bytes = larger;
        text->room = 2 * needed;
    }
    va_start(args, format);
    text->size += vsnprintf(text->bytes + text->size, text->room - text->size, format, args);
    va_end(args);
}
