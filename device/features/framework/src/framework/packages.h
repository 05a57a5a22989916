/* Where apps live. The file system is the whole package database: a package is installed if it
 * has a directory of code, and its uid is the owner of its directory of data. */
#pragma once

#include "command.h"

#define PLATFORM_APP_DIR "/system/app"
#define INSTALLED_APP_DIR "/data/app"
#define APP_DATA_DIR "/data/data"
#define APP_CODE_FILE "app.so"

enum {
    PACKAGE_MAX_NAME = 63,
    PACKAGE_MAX_PATH = 128,
};

/* Trust follows from where the code is, and /system is read-only. */
enum package_origin {
    PACKAGE_ABSENT,
    PACKAGE_PLATFORM,
    PACKAGE_INSTALLED,
};

struct package {
    char name[PACKAGE_MAX_NAME + 1];
    enum package_origin origin;
    char code_dir[PACKAGE_MAX_PATH]; /* for an absent package, where it would be installed */
    char data_dir[PACKAGE_MAX_PATH];
};

/* Names are like org.example.notes: safe as a file name, and never hidden. */
bool package_name_is_valid(const char *name);

/* Fills `package`, which may be absent. Fails only for an invalid name. */
bool package_describe(const char *name, struct package *package, struct reply *reply);

/* Like package_describe(), but an absent package is an error. */
bool package_find(const char *name, struct package *package, struct reply *reply);
