/* Starting and reaping processes. */
#pragma once

struct init;

/* Reaps the children that have exited, orphans too, and tells the core. */
void reap_children(struct init *init);
