/* Parses rc files on the host, with the parser of PID 1. */
#include "linux/files.h"
#include "rc/bounds.h"
#include "rc/parser.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char usage[] =
    "usage: rcparse [--root DIR] [--json] [-D NAME=VALUE]... FILE...\n"
    "       rcparse --keywords\n"
    "With --root, the files are paths below DIR and form one script with their imports.\n"
    "Without it, each file is parsed by itself and imports are not followed.\n";

struct session {
    const char *root;
    bool json;
    char **definitions;
    size_t definition_count;
    const char *comma; /* what precedes the next item of the open JSON list */
};

static void print_string(const char *before, const char *string)
{
    printf("%s%s", before, string ? "\"" : "null");
    if (!string)
        return;
    for (const char *c = string; *c;) {
        size_t length = utf8_length(c);
        if (length == 0)
            printf("\\ufffd");
        else if ((unsigned char)*c < ' ' || *c == '"' || *c == '\\')
            printf("\\u%04x", *c);
        else
            fwrite(c, 1, length, stdout);
        c += length ? length : 1;
    }
    putchar('"');
}

static void open_item(struct session *session, struct rc_place place)
{
    printf("%s\n", session->comma);
    session->comma = ",";
    print_string("{\"file\":", place.file);
    printf(",\"line\":%u", place.line);
}

static void print_statements(const char *key, const struct rc_statement *statement)
{
    printf(",\"%s\":[", key);
    for (; statement; statement = statement->next) {
        printf("{\"line\":%u", statement->place.line);
        print_string(",\"words\":[", rc_keywords[statement->word].name);
        for (char **arg = statement->args; *arg; arg++)
            print_string(",", *arg);
        printf("]}%s", statement->next ? "," : "");
    }
    printf("]}");
}

static void print_action(struct session *session, const struct rc_action *action)
{
    open_item(session, action->place);
    print_string(",\"event\":", action->event);
    printf(",\"conditions\":{");
    for (size_t i = 0; i < action->condition_count; i++) {
        print_string(i ? "," : "", action->conditions[i].name);
        print_string(":", action->conditions[i].value);
    }
    putchar('}');
    print_statements("commands", action->commands);
}

static void print_service(struct session *session, const struct rc_service *service)
{
    open_item(session, service->place);
    print_string(",\"name\":", service->entry.name);
    for (char *const *arg = service->argv; *arg; arg++)
        print_string(arg == service->argv ? ",\"args\":[" : ",", *arg);
    printf("],\"valid\":%s", service->bad_line ? "false" : "true");
    print_statements("options", service->options);
}

static void print_scripts(struct session *session, const struct rc_script *scripts, size_t count)
{
    printf("],\n\"actions\":[");
    session->comma = "";
    for (size_t i = 0; i < count; i++) {
        for (const struct rc_action *action = scripts[i].actions; action; action = action->next)
            print_action(session, action);
    }
    printf("],\n\"services\":[");
    session->comma = "";
    for (size_t i = 0; i < count; i++) {
        for (const struct rc_service *each = scripts[i].services; each; each = each->next)
            print_service(session, each);
    }
    printf("]}\n");
}

static void print_keywords(void)
{
    for (int word = 0; word < RC_WORD_COUNT; word++) {
        const struct rc_keyword *keyword = &rc_keywords[word];
        print_string(word ? ",\n{\"name\":" : "[{\"name\":", keyword->name);
        print_string(",\"kind\":", keyword->kind == RC_COMMAND ? "command" : "option");
        printf(",\"min\":%d,\"max\":", keyword->min_args);
        if (keyword->max_args == RC_ANY)
            printf("null");
        else
            printf("%d", keyword->max_args);
        print_string(",\"usage\":", keyword->usage);
        print_string(",\"needs\":", keyword->needs);
        putchar('}');
    }
    printf("]\n");
}

static void report(void *context, const struct rc_diagnostic *diagnostic)
{
    struct session *session = context;
    const char *severity = diagnostic->is_error ? "error" : "warning";
    if (session->json) {
        open_item(session, diagnostic->place);
        print_string(",\"severity\":", severity);
        print_string(",\"message\":", diagnostic->message);
        print_string(",\"hint\":", diagnostic->hint);
        putchar('}');
        return;
    }
    printf("%s:%u: %s: %s\n", diagnostic->place.file, diagnostic->place.line, severity,
           diagnostic->message);
    if (*diagnostic->hint)
        printf("  hint: %s\n", diagnostic->hint);
}

static bool host_path(const struct session *session, const char *path, char out[PATH_MAX])
{
    const char *root = session->root;
    return snprintf(out, PATH_MAX, "%s%s%s", root ? root : "", root ? "/" : "", path) < PATH_MAX;
}

static int read_below_root(void *context, const char *path, char **text, size_t *size)
{
    char full[PATH_MAX];
    return host_path(context, path, full) ? read_file(full, RC_MAX_FILE_BYTES, text, size)
                                          : ENAMETOOLONG;
}

static int list_below_root(void *context, const char *path, char **names, size_t *size)
{
    char full[PATH_MAX];
    return host_path(context, path, full) ? list_files(full, names, size) : ENAMETOOLONG;
}

static const char *defined_property(void *context, const char *name)
{
    const struct session *session = context;
    for (size_t i = session->definition_count; i-- > 0;) {
        const char *rest = after_prefix(session->definitions[i], name);
        if (rest && *rest == '=')
            return rest + 1;
    }
    return NULL;
}

static int parse_files(struct session *session, const char *const *paths, size_t path_count)
{
    const struct rc_host host = {
        .read = read_below_root,
        .list = list_below_root,
        .report = report,
        .context = session,
        .properties = {defined_property, session},
        .skip_imports = !session->root,
    };
    size_t count = session->root ? 1 : path_count;
    struct rc_script *scripts = calloc(count, sizeof(*scripts));
    bool complete = scripts != NULL;
    unsigned errors = 0;
    if (session->json)
        printf("{\"diagnostics\":[");
    for (size_t i = 0; complete && i < count; i++) {
        const char *const alone[] = {paths[i], NULL};
        complete = rc_parse(&scripts[i], session->root ? paths : alone, &host);
        errors += scripts[i].errors;
    }
    if (!complete)
        fprintf(stderr, "rcparse: out of memory\n");
    else if (session->json)
        print_scripts(session, scripts, count);
    for (size_t i = 0; scripts && i < count; i++)
        arena_free(&scripts[i].arena);
    free(scripts);
    return !complete ? 2 : errors > 0;
}

int main(int argc, char **argv)
{
    /* The definitions are gathered in the part of argv that has been read. */
    struct session session = {.definitions = argv, .comma = ""};
    int i = 1;
    for (; i < argc && argv[i][0] == '-'; i++) {
        if (equal(argv[i], "--keywords")) {
            print_keywords();
            return 0;
        }
        if (equal(argv[i], "--json")) {
            session.json = true;
        } else if (equal(argv[i], "--root") && i + 1 < argc) {
            session.root = argv[++i];
        } else if (equal(argv[i], "-D") && i + 1 < argc && strchr(argv[i + 1], '=')) {
            session.definitions[session.definition_count++] = argv[++i];
        } else {
            i = equal(argv[i], "--") ? i + 1 : argc;
            break;
        }
    }
    if (i == argc) {
        fputs(usage, stderr);
        return 2;
    }
    return parse_files(&session, (const char *const *)argv + i, argc - i);
}
