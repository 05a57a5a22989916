/* Where properties come from at boot. A bad line is logged and skipped. */
#pragma once

#include "rc/base.h"

struct init;

/* Lines of NAME=VALUE. A missing file is no failure. */
bool properties_load_file(struct init *init, const char *path, struct failure *why);

/* androidboot.NAME=VALUE on the kernel's command line becomes ro.boot.NAME. */
bool properties_load_command_line(struct init *init, struct failure *why);

/* Reads the saved persist.* properties, and has later ones saved. */
bool properties_load_persistent(struct init *init, struct failure *why);
