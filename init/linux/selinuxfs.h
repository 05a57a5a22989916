/* Questions to the kernel's policy. libselinux has calls for these, but they bring in scanf(),
 * which is a tenth of a static init. Nothing is cached: a new policy may number classes anew. */
#pragma once

#include "rc/base.h"

struct selinuxfs_decision {
    bool allowed, audited_if_denied, permissive_domain;
};

/* Tells libselinux too. False if the path is too long. */
bool selinuxfs_set_mount(const char *path);

/* 1 or 0, or -1 if the kernel does not tell. */
int selinuxfs_enforcing(void);

/* 0 if the policy has no such class. */
unsigned selinuxfs_class(const char *name);

/* False if the policy cannot answer, as when it lacks the class or the permission. */
bool selinuxfs_decide(const char *source, const char *target, const char *class_name,
                      const char *permission, struct selinuxfs_decision *decision);
