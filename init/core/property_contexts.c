#include "core/property_contexts.h"

#include "core/os.h"
#include "rc/values.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define PATH "/property_contexts"

struct property_rule {
    struct property_rule *next;
    const char *name, *context;
    bool exact;
};

static bool add_rule(struct property_contexts *contexts, char *line, struct failure *why)
{
    line[strcspn(line, "#")] = '\0';
    const char *name = next_field(&line, " \t");
    const char *context = next_field(&line, " \t");
    const char *match = next_field(&line, " \t"); /* Android's value types may follow */
    if (!name)
        return true;
    if (!context || (match && word_index("exact prefix", match) < 0))
        return fail(why, "expected NAME CONTEXT [exact|prefix]");
    if (!rc_check_context(context, why))
        return false;

    struct property_rule *rule = arena_alloc(&contexts->arena, sizeof(*rule));
    if (!rule)
        return fail_memory(why);
    *rule = (struct property_rule){
        .next = contexts->rules,
        .name = arena_copy(&contexts->arena, equal(name, "*") ? "" : name),
        .context = arena_copy(&contexts->arena, context),
        .exact = match && equal(match, "exact"),
    };
    contexts->rules = rule;
    return !contexts->arena.exhausted || fail_memory(why);
}

bool property_contexts_load(struct property_contexts *contexts, struct failure *why)
{
    char *text;
    errno = os_read_file(PATH, &text, NULL);
    if (errno)
        return fail_errno(why, "cannot read " PATH);
    struct property_contexts loaded = {0};
    struct failure cause;
    unsigned number = 0;
    bool good = true;
    for (char *rest = text, *line; good && (line = next_line(&rest)); number++)
        good = add_rule(&loaded, line, &cause);
    free(text);

    property_contexts_free(good ? contexts : &loaded);
    if (!good)
        return fail(why, PATH ":%u: %s", number, cause.text);
    *contexts = loaded;
    return true;
}

const char *property_contexts_find(const struct property_contexts *contexts, const char *name)
{
    /* The list runs backwards, so of two equal rules the later one wins. */
    const struct property_rule *best = NULL;
    for (const struct property_rule *rule = contexts->rules; rule; rule = rule->next) {
        const char *rest = after_prefix(name, rule->name);
        if (rest && rule->exact && !*rest)
            return rule->context;
        if (rest && !rule->exact && (!best || strlen(rule->name) > strlen(best->name)))
            best = rule;
    }
    return best ? best->context : NULL;
}

void property_contexts_free(struct property_contexts *contexts)
{
    arena_free(&contexts->arena);
    *contexts = (struct property_contexts){0};
}
