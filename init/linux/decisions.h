/* Questions to the loaded policy. The kernel answers each anew, so no cache can go stale. */
#pragma once

#include "core/os.h"

/* Fills in launch->domain. Refuses an invalid one, and init's own. */
bool choose_domain(struct launch *launch, struct failure *why);

/* If `why` is a refusal, these add to it the first permission that the policy lacks.
 * `permissions` are parted by blanks, and a `target` of NULL is the caller's own domain.
 * The first returns whether it found one. */
bool explain_denial(const char *target, const char *class_name, const char *permissions,
                    struct failure *why);
void explain_refused_open(const char *path, int flags, struct failure *why);
void explain_refused_exec(const struct launch *launch, struct failure *why);
