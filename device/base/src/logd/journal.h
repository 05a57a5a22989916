/* The one log: two files of bounded size that take turns, and a copy for the host. */
#ifndef LOGD_JOURNAL_H
#define LOGD_JOURNAL_H

#include <stdint.h>

/* Keeps the files in the current directory. mirror is a descriptor for the copy, or -1. */
void journal_open(int mirror);

/* Microseconds since boot. */
uint64_t journal_now(void);

/* Adds one line. Control characters are masked, so a sender cannot forge another's line. */
__attribute__((format(printf, 2, 3))) void journal_add(uint64_t time, const char *format, ...);

/* Writes out what has been added. */
void journal_flush(void);

#endif
