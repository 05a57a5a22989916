#pragma once

#include "core/os.h"

struct init;

/* Expands and runs one command, and logs its failure with file and line. */
enum outcome command_run(struct init *init, const struct rc_statement *statement,
                         uint64_t waited_ms);
