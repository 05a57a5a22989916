/* Questions to the loaded policy. The kernel answers each anew, so no cache can go stale. */
#pragma once

#include "core/os.h"

/* Fills in launch->domain. Refuses an invalid one, and init's own. */
bool choose_domain(struct launch *launch, struct failure *why);

/* After EACCES from exec: names the permission that is missing, if the policy lacks one. */
void explain_refused_exec(const struct launch *launch, struct failure *why);
