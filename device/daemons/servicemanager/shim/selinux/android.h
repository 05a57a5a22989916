/* The calls that only Android's libselinux has, and the label back end that ours leaves out. */
#pragma once

#include <selinux/label.h>
#include <selinux/selinux.h>

struct selabel_handle *selinux_android_service_context_handle(void);

__attribute__((format(printf, 2, 3))) int selinux_log_callback(int type, const char *format, ...);

/* Android always has SELinux, and servicemanager aborts without it. These two let it run on the
 * `off` kernel, where selinux_check_access() allows everything. */
int getcon_or_placeholder(char **context);
int getpidcon_or_placeholder(pid_t pid, char **context);
