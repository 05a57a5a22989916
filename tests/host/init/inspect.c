/* Shows what the small parsers in rc/ make of their input, for tests to hold against an oracle.
 * Each input on standard input follows its length and a newline. Words are printed in hex. */
#include "rc/fstab.h"
#include "rc/tokenizer.h"
#include "rc/ueventd.h"
#include "rc/wildcard.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void show_words(char *text, size_t size)
{
    static struct rc_tokenizer line;
    rc_tokenizer_start(&line, text, size);
    while (rc_tokenizer_next(&line)) {
        for (size_t i = 0; !line.fault && i < line.count; i++) {
            for (const char *c = line.words[i]; *c; c++)
                printf("%02x", (unsigned char)*c);
            putchar(',');
        }
        printf(line.fault ? "fault;" : ";");
    }
}

/* PATTERN TEXT: our verdict and fnmatch()'s, without and with FNM_PATHNAME. */
static void show_wildcard(char *text)
{
    const char *pattern = next_field(&text, " ");
    printf("%d%d %d%d", wildcard_matches(pattern, text, false),
           wildcard_matches(pattern, text, true), !fnmatch(pattern, text, 0),
           !fnmatch(pattern, text, FNM_PATHNAME));
}

static void show_fstab(char *text)
{
    struct rc_fstab_entry entry;
    struct failure why;
    if (!rc_parse_fstab_line(text, &entry, &why)) {
        printf("%s", why.text);
        return;
    }
    const struct rc_mount *mount = &entry.mount;
    printf("%s %s %s %#lx %s%s%s%s%s%s%s", mount->source, mount->target, mount->type, mount->flags,
           mount->options ? mount->options : "-", mount->wait ? " wait" : "",
           entry.automatic ? "" : " manual", entry.late ? " late" : "",
           entry.may_fail ? " nofail" : "", entry.unsupported ? " !" : "",
           entry.unsupported ? entry.unsupported : "");
}

static void show_diagnostic(const struct rc_diagnostic *diagnostic)
{
    printf("%u: %s: %s;", diagnostic->place.line, diagnostic->is_error ? "error" : "warning",
           diagnostic->message);
}

/* A node's path on the first line, then ueventd.rc: the diagnostics, and the node's rule. */
static void show_ueventd(char *text)
{
    struct rc_devices devices = {0};
    const char *path = next_line(&text);
    rc_parse_ueventd(&devices, "ueventd.rc", text, strlen(text), show_diagnostic);
    const struct rc_device_rule *rule = rc_device_rule_for(&devices, path);
    if (rule)
        printf("%o %s %s", rule->mode, rule->user, rule->group);
    arena_free(&devices.arena);
}

/* A device's path and subsystem on the first line, then a rule: whether that is about it. */
static void show_sysfs(char *text)
{
    struct rc_devices devices = {0};
    const char *path = next_field(&text, " "), *subsystem = next_line(&text);
    rc_parse_ueventd(&devices, "ueventd.rc", text, strlen(text), show_diagnostic);
    printf("%d", devices.rules && rc_sysfs_rule_matches(devices.rules, path, subsystem));
    arena_free(&devices.arena);
}

int main(int argc, char **argv)
{
    for (char header[32]; argc == 2 && fgets(header, sizeof(header), stdin); putchar('\n')) {
        size_t size = strtoul(header, NULL, 10);
        char *text = calloc(1, size + 1);
        if (!text || fread(text, 1, size, stdin) != size)
            abort();
        if (equal(argv[1], "words"))
            show_words(text, size);
        else if (equal(argv[1], "wildcard"))
            show_wildcard(text);
        else if (equal(argv[1], "fstab"))
            show_fstab(text);
        else if (equal(argv[1], "sysfs"))
            show_sysfs(text);
        else
            show_ueventd(text);
        free(text);
    }
    return 0;
}
