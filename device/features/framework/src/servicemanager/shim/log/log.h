/* Android's log macros, over syslog. */
#pragma once

#include <syslog.h>

#define ALOGE(...) syslog(LOG_ERR, LOG_TAG ": " __VA_ARGS__)
#define ALOGI(...) syslog(LOG_INFO, LOG_TAG ": " __VA_ARGS__)

/* Android's telemetry, on drivers that do not pass the sender's context. */
#define android_errorWriteLog(tag, bug) ((void)0)

/* bionic defines this for every file. It comes last: other C libraries name fields so. */
#define __unused __attribute__((unused))
