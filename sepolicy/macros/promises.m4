# For neverallows.te, and for those who need a way around it. docs/reference/containment.md explains.

# Within braces: every domain but the kernel, init and the administrator.
define(`confined_domains', `domain -kernel_t -init_domain userdebug_only(`-sysadm_t')')

# claim_exception(foo_t, flash): takes foo_t out of one promise. It grants nothing by itself.
define(`claim_exception', `typeattribute $1 may_$2;')

# shielded(foo_t): no other confined domain signals it.
define(`shielded',
`neverallow { confined_domains -$1 -may_kill } $1:process { signal sigkill sigstop };')
