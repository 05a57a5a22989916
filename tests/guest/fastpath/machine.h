/* What a test needs when it is the only process of a machine with a policy of its own. */
#pragma once

#include <stdbool.h>

/* Prints what failed and powers off, unless `result` is at least 0. Returns `result`. */
int must(int result, const char *what);

/* Mounts /proc, /sys and /selinux, and opens the report. */
void machine_start(void);

/* Mounts JFFS2 in RAM on /flash, with the rules path.flash if the kernel has path labels. */
void mount_flash(void);

void pin_to_cpu(int cpu);

/* Adds to the report, which the host reads from the first disk. */
void report(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Completes the report and powers off. */
_Noreturn void machine_stop(void);

int write_text(const char *path, const char *text);
const char *context_of(const char *type);
int set_label(const char *path, const char *type);
void set_domain(const char *type);
void load_policy(int number);
void set_boolean(int number, bool value);
void set_enforcing(bool enforcing);
