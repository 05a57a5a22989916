#include "rc/wildcard.h"

#include <string.h>

/* Matches one character. Returns the rest of the pattern, or NULL. */
static const char *match_one(const char *pattern, unsigned char c, bool by_parts)
{
    if (c == '/' && by_parts)
        return *pattern == '/' ? pattern + 1 : NULL;
    bool negated = *pattern == '[' && pattern[1] == '!';
    const unsigned char *member = (const unsigned char *)pattern + 1 + negated;
    const char *close = *pattern == '[' && *member ? strchr((const char *)member + 1, ']') : NULL;
    if (!close)
        return *pattern == '?' || (unsigned char)*pattern == c ? pattern + 1 : NULL;

    bool found = false;
    for (const unsigned char *end = (const unsigned char *)close; member < end; member++) {
        unsigned char first = *member;
        if (member + 2 < end && member[1] == '-')
            member += 2;
        found |= c >= first && c <= *member;
    }
    return found != negated ? close + 1 : NULL;
}

bool wildcard_matches(const char *pattern, const char *text, bool by_parts)
{
    /* After a mismatch it is enough to let the last star take one more character. */
    const char *after_star = NULL, *star_end = NULL;
    while (*text) {
        const char *rest;
        if (*pattern == '*') {
            after_star = ++pattern;
            star_end = text;
        } else if ((rest = match_one(pattern, *text, by_parts))) {
            pattern = rest;
            text++;
        } else if (after_star && !(by_parts && *star_end == '/')) {
            pattern = after_star;
            text = ++star_end;
        } else {
            return false;
        }
    }
    return !pattern[strspn(pattern, "*")];
}
