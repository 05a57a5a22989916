#include "core/log.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void write_line(enum log_level level, struct rc_place place, const char *format,
                       va_list args)
{
    char line[800] = "";
    if (place.file)
        snprintf(line, sizeof(line), "%s:%u: ", place.file, place.line);
    size_t used = strlen(line);
    vsnprintf(line + used, sizeof(line) - used, format, args);
    /* Clients choose some of these words, and must not be able to forge a line. */
    for (char *c = line; *c; c++) {
        if ((unsigned char)*c < ' ')
            *c = '?';
    }
    os_log(level, line);
}

void log_line(enum log_level level, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    write_line(level, (struct rc_place){0}, format, args);
    va_end(args);
}

void log_at(enum log_level level, struct rc_place place, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    write_line(level, place, format, args);
    va_end(args);
}
