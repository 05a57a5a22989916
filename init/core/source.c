#include "core/source.h"

#include "core/init.h"
#include "core/log.h"
#include "rc/parser.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define MAX_REPORT_BYTES 16384

struct loading {
    struct init *init;
    struct text *report;
    bool adds; /* to the script of the boot */
};

struct source *source_create(void)
{
    struct source *source = calloc(1, sizeof(*source));
    return source ? source_retain(source) : NULL;
}

struct source *source_retain(struct source *source)
{
    source->users++;
    return source;
}

void source_release(struct source *source)
{
    if (source && --source->users == 0) {
        arena_free(&source->script.arena);
        free(source);
    }
}

static int read_source(void *loading, const char *path, char **text, size_t *size)
{
    (void)loading;
    return os_read_file(path, text, size);
}

static int list_sources(void *loading, const char *path, char **names, size_t *size)
{
    (void)loading;
    return os_list_files(path, names, size);
}

static void report_diagnostic(void *context, const struct rc_diagnostic *d)
{
    struct text *report = ((struct loading *)context)->report;
    const char *severity = d->is_error ? "error" : "warning";
    const char *joint = *d->hint ? "; " : "";
    if (!report)
        log_at(d->is_error ? LEVEL_ERROR : LEVEL_WARNING, d->place, "%s: %s%s%s", severity,
               d->message, joint, d->hint);
    else if (report->size < MAX_REPORT_BYTES)
        text_add(report, "%s:%u: %s: %s%s%s\n", d->place.file, d->place.line, severity, d->message,
                 joint, d->hint);
}

static const struct rc_service *find_service(void *context, const char *name)
{
    const struct loading *loading = context;
    const struct service *known = table_find(&loading->init->services.by_name, name);
    return known && loading->adds ? known->definition : NULL;
}

/* A script that imports them by itself must not get them twice. */
static bool has_system_scripts(const struct rc_file *file)
{
    for (; file; file = file->next) {
        const char *name = after_prefix(file->path, RC_SYSTEM_SCRIPTS "/");
        if (name && !strchr(name, '/'))
            return true;
    }
    return false;
}

static bool parse_and_adopt(struct loading *loading, struct source *source, const char *path,
                            struct failure *why)
{
    struct init *init = loading->init;
    const struct rc_host host = {
        .read = read_source,
        .list = list_sources,
        .report = report_diagnostic,
        .find_service = find_service,
        .context = loading,
        .properties = properties_for_expansion(init),
    };
    const struct rc_script *script = &source->script;
    if (!rc_parse(&source->script, (const char *const[]){path, NULL}, &host))
        return fail_memory(why);
    if (loading->report && script->errors)
        return fail(why, "%s has errors; nothing was changed", path);
    if (!loading->report && !loading->adds && !script->actions)
        return fail(why, "%s cannot be read or has no action", path);

    /* All that can fail comes before the first change. */
    struct action *actions;
    if (!queue_prepare_actions(source, &actions) || !services_adopt(init, source, loading->adds))
        return fail_memory(why);
    queue_adopt_actions(init, actions, script->files);
    init->system_scripts_read |= has_system_scripts(script->files);
    return true;
}

static bool load(struct loading *loading, const char *path, struct failure *why)
{
    struct source *source = source_create();
    if (!source)
        return fail_memory(why);
    bool loaded = parse_and_adopt(loading, source, path, why);
    source_release(source);
    return loaded;
}

bool source_load(struct init *init, const char *path, struct text *report, struct failure *why)
{
    return load(&(struct loading){init, report, false}, path, why);
}

void source_load_system_scripts(struct init *init)
{
    if (init->system_scripts_read)
        return;
    char *text;
    int error = os_read_file(RC_SYSTEM_SCRIPTS, &text, NULL);
    free(text);
    if (!error || error == ENOENT || error == ENOTDIR)
        return;
    init->system_scripts_read = true;
    struct failure why;
    if (!load(&(struct loading){init, NULL, true}, RC_SYSTEM_SCRIPTS, &why))
        log_line(LEVEL_ERROR, "cannot read " RC_SYSTEM_SCRIPTS ": %s", why.text);
}
