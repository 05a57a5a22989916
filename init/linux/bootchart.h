/* Samples /proc into /data/bootchart, in the form that pybootchartgui draws. */
#pragma once

#include "core/os.h"

/* Does nothing unless /data/bootchart/enabled exists. */
bool bootchart_start(struct failure *why);
void bootchart_stop(void);

/* Takes a sample if one is due. Returns when the next one is. */
uint64_t bootchart_step(void);
