/*
 * A kernel with path labels shuts a file whose names are labelled differently, but it knows only
 * the names that were looked up. A power cut inside a JFFS2 rename leaves a file with two names,
 * and the next policy may tell them apart.
 */
#pragma once

#include "rc/base.h"

/* Looks up every name of each file below `root` that has several. It reads only directories. */
bool look_up_second_names(const char *root, struct failure *why);
