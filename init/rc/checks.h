/* Errors in a command's arguments that can be seen without running it. */
#pragma once

#include "rc/keywords.h"

/* For arguments as they are written: those that depend on properties are checked later. */
bool rc_check_command(enum rc_word word, char *const *args, size_t count, struct failure *why);

/* For a command without an error: false, and why, if it will hardly do what was meant. */
bool rc_is_beyond_doubt(enum rc_word word, char *const *args, struct failure *why);

/* For arguments that are expanded. */
bool rc_check_arguments(enum rc_word word, char *const *args, struct failure *why);
