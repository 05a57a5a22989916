#include "core/source.h"

#include "core/init.h"
#include "core/log.h"
#include "rc/parser.h"

#include <stdlib.h>

#define MAX_REPORT_BYTES 16384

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

static int read_source(void *report, const char *path, char **text, size_t *size)
{
    (void)report;
    return os_read_file(path, text, size);
}

static int list_sources(void *report, const char *path, char **names, size_t *size)
{
    (void)report;
    return os_list_files(path, names, size);
}

static void report_diagnostic(void *context, const struct rc_diagnostic *d)
{
    struct text *report = context;
    const char *severity = d->is_error ? "error" : "warning";
    const char *joint = *d->hint ? "; " : "";
    if (!report)
        log_at(d->is_error ? LEVEL_ERROR : LEVEL_WARNING, d->place, "%s: %s%s%s", severity,
               d->message, joint, d->hint);
    else if (report->size < MAX_REPORT_BYTES)
        text_add(report, "%s:%u: %s: %s%s%s\n", d->place.file, d->place.line, severity, d->message,
                 joint, d->hint);
}

static bool parse_and_adopt(struct init *init, struct source *source, const char *path,
                            struct text *report, struct failure *why)
{
    const struct rc_host host = {
        .read = read_source,
        .list = list_sources,
        .report = report_diagnostic,
        .context = report,
        .properties = properties_for_expansion(init),
    };
    const struct rc_script *script = &source->script;
    if (!rc_parse(&source->script, (const char *const[]){path, NULL}, &host))
        return fail_memory(why);
    if (report && script->errors)
        return fail(why, "%s has errors; nothing was changed", path);
    if (!report && !script->actions)
        return fail(why, "%s cannot be read or has no action", path);

    /* All that can fail comes before the first change. */
    struct action *actions;
    if (!queue_prepare_actions(source, &actions) || !services_adopt(init, source))
        return fail_memory(why);
    queue_adopt_actions(init, actions, script->files);
    return true;
}

bool source_load(struct init *init, const char *path, struct text *report, struct failure *why)
{
    struct source *source = source_create();
    if (!source)
        return fail_memory(why);
    bool loaded = parse_and_adopt(init, source, path, report, why);
    source_release(source);
    return loaded;
}
