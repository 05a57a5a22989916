/* Relabelling by several threads, with a result that does not depend on their number. */
#pragma once

#include "linux/relabel.h"

#define RELABEL_MAX_WORKERS 64

/*
 * Like relabel_path(), by `workers` threads, the caller's among them. The job's `changed` and
 * `failed` are called from any of them. A file with several names is labelled only if all of those
 * that the walk finds agree.
 */
bool relabel_in_parallel(const struct relabel *job, const char *path, unsigned workers);
