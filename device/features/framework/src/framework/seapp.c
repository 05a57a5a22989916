#include "framework/seapp.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_UID = 65533
}; /* 65534 is nobody, and 65535 is -1 to 16-bit interfaces */

struct rule {
    bool system_server;
    enum package_origin origin; /* PACKAGE_ABSENT without seinfo= */
    const char *name;
    struct seapp_identity identity;
};

/* "N" or "FIRST-LAST". Never root. */
static bool parse_uids(const char *text, struct seapp_identity *identity)
{
    char *end;
    unsigned long first = strtoul(text, &end, 10);
    unsigned long last = *end == '-' ? strtoul(end + 1, &end, 10) : first;
    identity->first_uid = (uid_t)first;
    identity->last_uid = (uid_t)last;
    return isdigit((unsigned char)*text) && *end == '\0' && first > 0 && first <= last &&
           last <= MAX_UID;
}

static bool parse_field(const char *key, const char *value, struct rule *rule)
{
    if (strcmp(key, "isSystemServer") == 0) {
        rule->system_server = true;
        return strcmp(value, "true") == 0;
    }
    if (strcmp(key, "seinfo") == 0) {
        bool platform = strcmp(value, "platform") == 0;
        rule->origin = platform ? PACKAGE_PLATFORM : PACKAGE_INSTALLED;
        return platform || strcmp(value, "default") == 0;
    }
    if (strcmp(key, "name") == 0) {
        rule->name = value;
        return package_name_is_valid(value);
    }
    if (strcmp(key, "uid") == 0)
        return parse_uids(value, &rule->identity);
    if (strcmp(key, "domain") == 0) {
        size_t size = sizeof(rule->identity.domain);
        return (size_t)snprintf(rule->identity.domain, size, "%s", value) < size &&
               !strchr(value, ':');
    }
    return false;
}

static bool parse_rule(char *line, struct rule *rule, struct reply *problem)
{
    *rule = (struct rule){0};
    char *rest;
    for (char *key = strtok_r(line, " \t", &rest); key; key = strtok_r(NULL, " \t", &rest)) {
        char *value = strchr(key, '=');
        if (!value)
            return reply_fail(problem, "expected KEY=VALUE, found '%s'", key);
        *value++ = '\0';
        if (!parse_field(key, value, rule))
            return reply_fail(problem, "bad field '%s=%s'", key, value);
    }
    /* A name alone would hand its domain to any archive that claims the name. */
    if (rule->system_server == (rule->origin != PACKAGE_ABSENT))
        return reply_fail(problem, "a line needs either isSystemServer=true or seinfo=");
    if (!rule->identity.first_uid || !rule->identity.domain[0])
        return reply_fail(problem, "a line needs uid= and domain=");
    return true;
}

/* 0 if the rule does not apply; otherwise, the higher the more specific. */
static int rank(const struct rule *rule, const struct package *package)
{
    if (!package)
        return rule->system_server;
    if (rule->system_server || rule->origin != package->origin)
        return 0;
    if (!rule->name)
        return 1;
    return strcmp(rule->name, package->name) == 0 ? 2 : 0;
}

bool seapp_lookup(const char *path, const struct package *package, struct seapp_identity *identity,
                  struct reply *reply)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return reply_fail(reply, "%s: %s", path, strerror(errno));

    char *line = NULL;
    size_t capacity = 0;
    int best = 0;
    bool valid = true;
    for (int number = 1; valid && getline(&line, &capacity, file) >= 0; number++) {
        line[strcspn(line, "#\r\n")] = '\0';
        if (line[strspn(line, " \t")] == '\0')
            continue;

        struct rule rule;
        struct reply problem;
        if (!parse_rule(line, &rule, &problem)) {
            valid = reply_fail(reply, "%s:%d: %s", path, number, problem.text);
        } else if (rank(&rule, package) > 0 && rank(&rule, package) >= best) {
            best = rank(&rule, package);
            *identity = rule.identity;
        }
    }
    free(line);
    fclose(file);
    if (valid && best == 0)
        return reply_fail(reply, "%s has no line for %s", path,
                          package ? package->name : "system_server");
    return valid;
}
