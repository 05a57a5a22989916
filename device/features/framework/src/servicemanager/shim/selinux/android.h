/* The calls that only Android's libselinux has, and the label back end that ours leaves out. */
#pragma once

#include <selinux/label.h>
#include <selinux/selinux.h>

struct selabel_handle *selinux_android_service_context_handle(void);

__attribute__((format(printf, 2, 3))) int selinux_log_callback(int type, const char *format, ...);
