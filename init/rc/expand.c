#include "rc/expand.h"

#include "rc/bounds.h"

#include <ctype.h>
#include <string.h>

struct span {
    const char *start;
    size_t length;
};

const struct rc_boot_property rc_boot_properties[] = {
    {"ro.baseband", "ro.boot.baseband", "unknown"},
    {"ro.bootloader", "ro.boot.bootloader", "unknown"},
    {"ro.bootmode", "ro.boot.mode", "unknown"},
    {"ro.hardware", "ro.boot.hardware", "unknown"},
    {"ro.revision", "ro.boot.revision", "0"},
    {"ro.serialno", "ro.boot.serialno", NULL},
};

bool rc_is_property_name(const char *name)
{
    size_t length = strlen(name);
    if (length == 0 || length > PROPERTY_MAX_NAME || name[0] == '.' || name[length - 1] == '.' ||
        strstr(name, ".."))
        return false;
    for (; *name; name++) {
        if (!isalnum((unsigned char)*name) && !strchr("._-@:", *name))
            return false;
    }
    return true;
}

/* Reads the reference that follows a dollar at `*rest`. Without `properties` its value is empty. */
static bool read_reference(const char **rest, const struct rc_properties *properties,
                           struct span *value, struct failure *why)
{
    const char *start = *rest;
    const char *end = start + strlen(start); /* a bare $name takes the rest of the word */
    *value = (struct span){"", 0};
    *rest = end;
    if (*start == '{') {
        end = strchr(++start, '}');
        if (!end)
            return fail(why, "'${' is never closed");
        *rest = end + 1;
        const char *fallback = strstr(start, ":-");
        if (fallback && fallback < end) {
            *value = (struct span){fallback + 2, end - fallback - 2};
            end = fallback;
        }
    }

    char name[PROPERTY_MAX_NAME + 2] = "";
    strncat(name, start, end - start > PROPERTY_MAX_NAME ? PROPERTY_MAX_NAME + 1 : end - start);
    if (!rc_is_property_name(name))
        return fail(why, "'%.64s' is not a property name; write $$ for a dollar sign", name);
    if (!properties)
        return true;
    const char *found = properties->get(properties->context, name);
    for (size_t i = 0; i < COUNT_OF(rc_boot_properties); i++) {
        /* The word's own default comes before init's. */
        if (!(found && *found) && !value->length && equal(name, rc_boot_properties[i].name))
            found = rc_boot_properties[i].fallback;
    }
    if (found && *found)
        *value = (struct span){found, strlen(found)};
    return value->length > 0 || fail(why, "property %s is not set", name);
}

static bool expand_into(char out[RC_MAX_LINE_BYTES + 1], const char *word,
                        const struct rc_properties *properties, struct failure *why)
{
    size_t used = 0;
    while (*word) {
        struct span piece = {word++, 1};
        if (*piece.start == '$') {
            if (*word == '$')
                word++;
            else if (*word == '\0')
                break; /* Android drops a final dollar */
            else if (!read_reference(&word, properties, &piece, why))
                return false;
        }
        if (piece.length > RC_MAX_LINE_BYTES - used)
            return fail(why, "a word expands to more than %d bytes", RC_MAX_LINE_BYTES);
        memcpy(out + used, piece.start, piece.length);
        used += piece.length;
    }
    out[used] = '\0';
    return true;
}

bool rc_check_references(const char *word, struct failure *why)
{
    char unused[RC_MAX_LINE_BYTES + 1];
    return expand_into(unused, word, NULL, why);
}

char *rc_expand(const char *word, const struct rc_properties *properties, struct arena *arena,
                struct failure *why)
{
    char expanded[RC_MAX_LINE_BYTES + 1];
    if (!expand_into(expanded, word, properties, why))
        return NULL;
    char *copy = arena_copy(arena, expanded);
    if (!copy)
        fail_memory(why);
    return copy;
}

char **rc_expand_all(char *const *words, const struct rc_properties *properties,
                     struct arena *arena, struct failure *why)
{
    size_t count = 0;
    while (words[count])
        count++;
    char **expanded = arena_alloc(arena, (count + 1) * sizeof(*expanded));
    if (!expanded) {
        fail_memory(why);
        return NULL;
    }
    for (size_t i = 0; i < count; i++) {
        expanded[i] = rc_expand(words[i], properties, arena, why);
        if (!expanded[i])
            return NULL;
    }
    return expanded;
}
