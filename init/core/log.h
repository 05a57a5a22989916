#pragma once

#include "core/os.h"

void log_line(enum log_level level, const char *format, ...) PRINTF_LIKE(2);

/* The same, after "FILE:LINE: ". */
void log_at(enum log_level level, struct rc_place place, const char *format, ...) PRINTF_LIKE(3);
