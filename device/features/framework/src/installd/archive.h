/* Unpacking an app archive: a zip file from anyone, read by root. */
#pragma once

#include "framework/packages.h"

/* Unpacks into `directory`, which must not exist, and gives the name in the archive's manifest.
 * On failure the directory does not exist afterwards either. */
bool archive_unpack(const char *archive, const char *directory, char name[PACKAGE_MAX_NAME + 1],
                    struct reply *reply);
