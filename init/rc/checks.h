/* Errors in a command's arguments that can be seen without running it. */
#pragma once

#include "rc/keywords.h"

/* For arguments as they are written: those that depend on properties are checked later. */
bool rc_check_command(enum rc_word word, char *const *args, size_t count, struct failure *why);

/* For arguments that are expanded. */
bool rc_check_arguments(enum rc_word word, char *const *args, struct failure *why);
