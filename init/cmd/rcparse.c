/* Parses rc files, ueventd.rc and fstabs on the host, with the parsers of PID 1. */
#include "cmd/rcparse.h"

#include "linux/files.h"
#include "rc/bounds.h"
#include "rc/wildcard.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char usage[] =
    "usage: rcparse [--json] [--as script|ueventd|fstab] [-D NAME=VALUE]... FILE...\n"
    "       rcparse [--json] --root DIR [--mounted DIR] [-D NAME=VALUE]... FILE...\n"
    "       rcparse --keywords\n"
    "Each file is parsed by itself, as the kind that its name tells. Imports are not followed.\n"
    "With --root, the files are paths below DIR and form one script with their imports.\n"
    "--mounted is the root once /system is there; its " RC_SYSTEM_SCRIPTS " is read last.\n";

enum kind {
    BY_NAME = -1,
    SCRIPT,
    UEVENTD,
    FSTAB,
};

struct session {
    const char *root, *mounted_root;
    enum kind kind;
    bool json;
    char **definitions;
    size_t definition_count;
    const struct rc_script *earlier; /* that the one being read adds to */
};

static void report(void *context, const struct rc_diagnostic *diagnostic)
{
    (void)context;
    print_diagnostic(diagnostic);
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

static const struct rc_service *earlier_service(void *context, const char *name)
{
    const struct session *session = context;
    const struct rc_service *service = session->earlier ? session->earlier->services : NULL;
    while (service && !equal(service->entry.name, name))
        service = service->next;
    return service;
}

static bool parse_script(struct session *session, struct parsed *parsed, const char *const *paths)
{
    const struct rc_host host = {
        .read = read_below_root,
        .list = list_below_root,
        .report = report,
        .find_service = earlier_service,
        .context = session,
        .properties = {defined_property, session},
        .skip_imports = !session->root,
    };
    return rc_parse(&parsed->script, paths, &host);
}

static bool parse_image(struct session *session, struct parsed both[2], const char *const *paths)
{
    if (!parse_script(session, &both[0], paths))
        return false;
    if (!session->mounted_root)
        return true;
    session->root = session->mounted_root;
    session->earlier = &both[0].script;
    both[1].from_system = true;
    return parse_script(session, &both[1], (const char *const[]){RC_SYSTEM_SCRIPTS, NULL});
}

static enum kind kind_by_name(const char *path)
{
    const char *name = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
    if (strstr(name, "ueventd") && !after_prefix(name, "init."))
        return UEVENTD;
    return strstr(name, "fstab") && !wildcard_matches("*.rc", name, false) ? FSTAB : SCRIPT;
}

static bool parse_alone(struct session *session, struct parsed *parsed, const char *path)
{
    switch (session->kind == BY_NAME ? kind_by_name(path) : session->kind) {
    case UEVENTD:
        return parse_ueventd_file(parsed, path);
    case FSTAB:
        return parse_fstab_file(parsed, path);
    default:
        return parse_script(session, parsed, (const char *const[]){path, NULL});
    }
}

static int parse_files(struct session *session, const char *const *paths, size_t path_count)
{
    size_t count = session->root ? 2 : path_count;
    struct parsed *all = calloc(count, sizeof(*all));
    bool complete = all != NULL;
    begin_output(session->json);
    if (session->root) {
        complete = complete && parse_image(session, all, paths);
    } else {
        for (size_t i = 0; complete && i < count; i++)
            complete = parse_alone(session, &all[i], paths[i]);
    }
    if (complete)
        end_output(all, count);
    else
        fprintf(stderr, "rcparse: out of memory\n");
    for (size_t i = 0; all && i < count; i++) {
        arena_free(&all[i].script.arena);
        arena_free(&all[i].devices.arena);
    }
    free(all);
    return !complete ? 2 : errors_printed() > 0;
}

int main(int argc, char **argv)
{
    /* The definitions are gathered in the part of argv that has been read. */
    struct session session = {.definitions = argv, .kind = BY_NAME};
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
        } else if (equal(argv[i], "--mounted") && i + 1 < argc) {
            session.mounted_root = argv[++i];
        } else if (equal(argv[i], "--as") && i + 1 < argc &&
                   (session.kind = word_index("script ueventd fstab", argv[i + 1])) != BY_NAME) {
            i++;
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
