/* The walk over files: a file's imports follow it, depth first. */
#include "rc/bounds.h"
#include "rc/sections.h"
#include "rc/wildcard.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A file being read, and the chain of those that led to it. */
struct visit {
    const struct visit *importer; /* NULL for a file that the caller named */
    const char *path;
    struct rc_place place; /* of the import line */
    unsigned depth;
};

static void parse_path(struct rc_parser *parser, const struct visit *visit);

/* Joins the two and drops "." and ".." and doubled slashes, so that a file has one spelling. */
static char *clean_path(struct arena *arena, const char *directory, const char *name)
{
    size_t size = strlen(directory) + strlen(name) + 3;
    char *path = arena_alloc(arena, size);
    if (!path)
        return NULL;
    bool absolute = directory[0] == '/';
    snprintf(path, size, "/%s/%s", directory, name);
    char *end = path;
    for (char *rest = path, *part; (part = next_field(&rest, "/"));) {
        if (absolute && equal(part, "..")) {
            while (end > path && *--end != '/')
                continue;
        } else if (!equal(part, ".")) {
            size_t length = strlen(part);
            if (absolute || end > path)
                *end++ = '/';
            memmove(end, part, length);
            end += length;
        }
    }
    if (end == path)
        *end++ = '/';
    *end = '\0';
    return path;
}

static int compare_paths(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

/* What editors, patch tools, package managers and file managers leave beside a file. */
static bool is_leftover(const char *name)
{
    char patterns[] = "*~ #*# .#* ._* .~* *.sw[a-p] *.[bB][aA][kK] *.backup *.old *.save *.save.* "
                      "*.tmp *.orig *.rej *.patch *.diff *.dpkg-* *.ucf-* *.rpm[nos]* *.pacnew "
                      "*.pacsave *_BACKUP_[0-9]* *_BASE_[0-9]* *_LOCAL_[0-9]* *_REMOTE_[0-9]* "
                      "*.mine *.rc.r[0-9]* *.rc- *.rc-e *,v *.bk *.bck *.sav *.kate-swp "
                      "*:Zone.Identifier Thumbs.db [dD]esktop.ini";
    bool is_script = wildcard_matches("*.rc", name, false);
    for (char *rest = patterns, *pattern; (pattern = next_field(&rest, " "));) {
        /* A script may have such a word in the middle of its name. */
        bool applies = !is_script || pattern[0] == '.' || pattern[1] == '_';
        if (applies && wildcard_matches(pattern, name, false))
            return true;
    }
    return name[0] == '.' && !is_script;
}

/* Says why, if a file of a directory is passed over. */
static bool is_meant_to_run(struct rc_parser *parser, const struct visit *directory,
                            const char *path)
{
    const char *name = strrchr(path, '/') ? strrchr(path, '/') + 1 : path, *cause = NULL;
    if (word_index(".gitignore .gitkeep .keep", name) >= 0)
        return false;
    if (is_leftover(name))
        cause = "init does not read this file: it is named like a backup or a tool's leftover";
    /* Debian's packages put files for other init systems there. */
    else if (!directory->importer && equal(directory->path, RC_SYSTEM_SCRIPTS) &&
             !wildcard_matches("*.rc", name, false))
        cause = "init does not read this file: its name does not end in .rc";
    if (cause)
        rc_report(parser, (struct rc_place){path, 0}, false, cause, "remove it, or rename it");
    return !cause;
}

static int parse_directory(struct rc_parser *parser, const struct visit *visit)
{
    struct arena *arena = &parser->script->arena;
    char *names;
    size_t size, count = 0;
    int error = parser->host->list(parser->host->context, visit->path, &names, &size);
    if (error)
        return error;
    for (size_t i = 0; i < size; i++)
        count += names[i] == '\0';
    char **paths = arena_alloc(arena, count * sizeof(*paths));
    const char *name = names;
    for (size_t i = 0; paths && i < count; i++, name += strlen(name) + 1)
        paths[i] = clean_path(arena, visit->path, name);
    free(names);
    if (!paths || arena->exhausted)
        return ENOMEM;

    qsort(paths, count, sizeof(*paths), compare_paths);
    for (size_t i = 0; i < count; i++) {
        struct visit file = *visit;
        file.path = paths[i];
        if (is_meant_to_run(parser, visit, file.path))
            parse_path(parser, &file);
    }
    return 0;
}

static void follow_import(struct rc_parser *parser, const struct visit *importer,
                          const struct rc_statement *import)
{
    struct arena *arena = &parser->script->arena;
    struct failure why;
    const char *path = rc_expand(import->args[0], &parser->host->properties, arena, &why);
    if (!path) {
        rc_report(parser, import->place, false, why.text, "the import is skipped");
        return;
    }
    struct visit visit = {importer, clean_path(arena, "/", path), import->place,
                          importer->depth + 1};
    if (visit.path)
        parse_path(parser, &visit);
}

static bool may_read(struct rc_parser *parser, const struct visit *visit, struct failure *why)
{
    if (++parser->files_read > RC_MAX_FILES)
        return fail(why, "more than the limit of %d files", RC_MAX_FILES);
    for (const struct visit *above = visit->importer; above; above = above->importer) {
        if (equal(above->path, visit->path))
            return fail(why, "import cycle: %s leads back to itself", visit->path);
    }
    return visit->depth <= RC_MAX_IMPORT_DEPTH ||
           fail(why, "imports nest deeper than the limit of %d", RC_MAX_IMPORT_DEPTH);
}

static void record_file(struct rc_script *script, const char *path)
{
    struct rc_file *file = arena_alloc(&script->arena, sizeof(*file));
    if (file) {
        *file = (struct rc_file){script->files, path};
        script->files = file;
    }
}

static void report_unreadable(struct rc_parser *parser, const struct visit *visit, int error)
{
    struct failure why;
    errno = error;
    if (error == EFBIG)
        fail(&why, "%s is larger than the limit of %d bytes", visit->path, RC_MAX_FILE_BYTES);
    else
        fail_errno(&why, "cannot read %s", visit->path);
    bool absent_import = error == ENOENT && visit->importer;
    rc_report(parser, visit->place, !absent_import, why.text,
              absent_import ? "the import is skipped" : "");
}

static void parse_path(struct rc_parser *parser, const struct visit *visit)
{
    const struct rc_host *host = parser->host;
    struct failure why;
    if (parser->script->arena.exhausted || parser->files_read > RC_MAX_FILES)
        return;
    if (!may_read(parser, visit, &why)) {
        rc_report(parser, visit->place, true, why.text, "");
        return;
    }

    char *text;
    size_t size;
    int error = host->read(host->context, visit->path, &text, &size);
    if (!error) {
        const struct rc_statement *import = rc_parse_text(parser, visit->path, text, size);
        free(text);
        record_file(parser->script, visit->path);
        for (; import && !host->skip_imports; import = import->next)
            follow_import(parser, visit, import);
    } else if (error == EISDIR) {
        error = parse_directory(parser, visit);
    }
    if (error == ENOMEM)
        parser->script->arena.exhausted = true;
    else if (error)
        report_unreadable(parser, visit, error);
}

bool rc_parse(struct rc_script *script, const char *const *paths, const struct rc_host *host)
{
    struct rc_parser parser = {
        .script = script,
        .host = host,
        .action_tail = &script->actions,
        .service_tail = &script->services,
    };
    for (; *paths; paths++) {
        const char *path = arena_copy(&script->arena, *paths);
        if (path)
            parse_path(&parser, &(struct visit){.path = path, .place = {path, 0}});
    }
    return !script->arena.exhausted;
}
