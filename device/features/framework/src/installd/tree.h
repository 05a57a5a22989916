/* Removing a tree whose shape an app chose, as root. */
#pragma once

#include <stdbool.h>

/* Follows no link, enters no mount, and has no limit on depth. An absent tree counts as removed. */
bool remove_tree(const char *path);
