#include "rc/ueventd.h"

#include "rc/tokenizer.h"
#include "rc/values.h"
#include "rc/wildcard.h"

#include <stdio.h>
#include <string.h>

bool rc_add_device_rule(struct rc_devices *devices, struct rc_place place, char *const *words,
                        size_t count, struct failure *why)
{
    struct arena *arena = &devices->arena;
    bool is_sysfs = after_prefix(words[0], "/sys/");
    bool has_option = equal(words[count - 1], "no_fnm_pathname");
    if (count - has_option != 4U + is_sysfs)
        return fail(why, "expected: PATH %sMODE USER GROUP", is_sysfs ? "ATTRIBUTE " : "");
    char *const *rest = words + 1 + is_sysfs;
    const char *star = strchr(words[0], '*');
    struct rc_device_rule rule = {
        .next = devices->rules,
        .place = place,
        .pattern = arena_copy(arena, words[0]),
        .attribute = is_sysfs ? arena_copy(arena, words[1]) : NULL,
        .user = arena_copy(arena, rest[1]),
        .group = arena_copy(arena, rest[2]),
        .star_spans_slashes = has_option || (star && !star[1]),
    };
    if (!rc_parse_mode(rest[0], &rule.mode, why))
        return false;
    struct rc_device_rule *kept = arena_alloc(arena, sizeof(*kept));
    if (!kept || arena->exhausted)
        return fail_memory(why);
    *kept = rule;
    devices->rules = kept;
    return true;
}

static bool add_subsystem(struct rc_devices *devices, const char *name, struct failure *why)
{
    struct rc_subsystem *subsystem = arena_alloc(&devices->arena, sizeof(*subsystem));
    name = arena_copy(&devices->arena, name);
    if (!subsystem || !name)
        return fail_memory(why);
    *subsystem = (struct rc_subsystem){devices->subsystems, name, "/dev", false};
    devices->subsystems = subsystem;
    return true;
}

static bool describe_subsystem(struct rc_devices *devices, char *const *words, struct failure *why)
{
    struct rc_subsystem *subsystem = devices->subsystems;
    if (!subsystem)
        return fail(why, "'%s' is not below a 'subsystem' line", words[0]);
    if (equal(words[0], "devname")) {
        subsystem->name_from_devpath = equal(words[1], "uevent_devpath");
        return subsystem->name_from_devpath || equal(words[1], "uevent_devname") ||
               fail(why, "'%s' is neither uevent_devname nor uevent_devpath", words[1]);
    }
    if (!equal(words[1], "/dev") && !after_prefix(words[1], "/dev/"))
        return fail(why, "'%s' is not in /dev", words[1]);
    const char *directory = arena_copy(&devices->arena, words[1]);
    if (!directory)
        return fail_memory(why);
    subsystem->directory = directory;
    return true;
}

static bool add_line(struct rc_devices *devices, struct rc_place place,
                     const struct rc_tokenizer *line, struct failure *why)
{
    char *const *words = line->words;
    if (after_prefix(words[0], "/dev/") || after_prefix(words[0], "/sys/"))
        return rc_add_device_rule(devices, place, words, line->count, why);
    if (word_index("subsystem devname dirname", words[0]) < 0)
        return fail(why, "'%s' is neither a keyword nor a path in /dev or /sys", words[0]);
    if (line->count != 2)
        return fail(why, "'%s' takes 1 argument", words[0]);
    return equal(words[0], "subsystem") ? add_subsystem(devices, words[1], why)
                                        : describe_subsystem(devices, words, why);
}

static bool refuse_word(const char *word, struct failure *why)
{
    return fail(why, "'%s' is not supported here", word);
}

/* Returns false, and says why, for a line that only Android's ueventd carries out. */
static bool is_supported(struct rc_devices *devices, char *const *words, struct failure *why)
{
    static const char unsupported[] =
        "import firmware_directories external_firmware_handler modalias_handling "
        "uevent_socket_rcvbuf_size parallel_restorecon parallel_restorecon_dir driver";
    bool describes = word_index("devname dirname", words[0]) >= 0;
    if (!describes)
        devices->in_driver_section = equal(words[0], "driver");
    if (devices->in_driver_section)
        return refuse_word("driver", why);
    if (describes && words[1] && equal(words[1], "sys_name"))
        return refuse_word(words[1], why);
    if (word_index(unsupported, words[0]) >= 0 || after_prefix(words[0], "mtd@"))
        return refuse_word(words[0], why);
    return true;
}

void rc_parse_ueventd(struct rc_devices *devices, const char *file, char *text, size_t size,
                      void (*report)(const struct rc_diagnostic *diagnostic))
{
    struct rc_tokenizer line;
    rc_tokenizer_start(&line, text, size);
    struct rc_place stray = {file, rc_find_stray_return(text, size)};
    if (stray.line)
        report(&(struct rc_diagnostic){stray, false, RC_STRAY_RETURN, RC_STRAY_RETURN_HINT});
    while (rc_tokenizer_next(&line)) {
        struct failure why;
        struct rc_diagnostic diagnostic = {{file, line.line}, true, why.text, ""};
        if (!is_supported(devices, line.words, &why))
            diagnostic.is_error = false;
        else if (rc_line_is_sound(&line, &why) && add_line(devices, diagnostic.place, &line, &why))
            continue;
        report(&diagnostic);
    }
}

bool rc_sysfs_rule_matches(const struct rc_device_rule *rule, const char *path,
                           const char *subsystem)
{
    char in_class[320], on_bus[320];
    const char *name = strrchr(path, '/');
    snprintf(in_class, sizeof(in_class), "/sys/class/%s%s", subsystem, name);
    snprintf(on_bus, sizeof(on_bus), "/sys/bus/%s/devices%s", subsystem, name);
    bool by_parts = !rule->star_spans_slashes;
    return wildcard_matches(rule->pattern, path, by_parts) ||
           wildcard_matches(rule->pattern, in_class, by_parts) ||
           wildcard_matches(rule->pattern, on_bus, by_parts);
}

const struct rc_device_rule *rc_device_rule_for(const struct rc_devices *devices, const char *path)
{
    const struct rc_device_rule *rule = devices->rules;
    while (rule && !wildcard_matches(rule->pattern, path, !rule->star_spans_slashes))
        rule = rule->next;
    return rule;
}
