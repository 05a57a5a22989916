#pragma once

#include <stdbool.h>

/* Matches *, ? and [...] as fnmatch() does in the C locale, less escapes and named classes. With
 * `by_parts`, only a slash matches a slash. musl's fnmatch() would add 17 KB of Unicode tables. */
bool wildcard_matches(const char *pattern, const char *text, bool by_parts);
