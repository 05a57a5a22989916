#include "rc/keywords.h"

#include "rc/bounds.h"

const struct rc_keyword rc_keywords[RC_WORD_COUNT] = {
#define COMMAND(constant, name, min, max, usage, needs) {name, usage, needs, RC_COMMAND, min, max},
#define OPTION(constant, name, min, max, usage, needs) {name, usage, needs, RC_OPTION, min, max},
#include "rc/keywords.def"
};

int rc_keyword_find(enum rc_kind kind, const char *name)
{
    for (int word = 0; word < RC_WORD_COUNT; word++) {
        const struct rc_keyword *keyword = &rc_keywords[word];
        if (keyword->kind == kind && keyword->name[0] == name[0] && equal(keyword->name, name))
            return word;
    }
    return -1;
}

/* An edit adds, drops or changes a letter, or swaps two. */
static bool within_edits(const char *a, const char *b, int edits)
{
    while (*a && *a == *b)
        a++, b++;
    if (!*a && !*b)
        return true;
    if (edits-- == 0)
        return false;
    if (*a && *b && a[0] == b[1] && a[1] == b[0] && within_edits(a + 2, b + 2, edits))
        return true;
    return (*a && within_edits(a + 1, b, edits)) || (*b && within_edits(a, b + 1, edits)) ||
           (*a && *b && within_edits(a + 1, b + 1, edits));
}

int rc_keyword_nearest(enum rc_kind kind, const char *name)
{
    for (int edits = 1; edits <= 2; edits++) {
        for (int word = 0; word < RC_WORD_COUNT; word++) {
            if (rc_keywords[word].kind == kind && within_edits(rc_keywords[word].name, name, edits))
                return word;
        }
    }
    return -1;
}
