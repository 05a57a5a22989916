/* Events wait in a queue. The one at its head selects actions, whose commands run one by one. */
#pragma once

#include "rc/script.h"

struct init;
struct source;
struct event;

struct action {
    struct action *next;
    const struct rc_action *definition;
    struct source *source;
    bool due; /* selected by the current event, and not begun */
};

struct queue {
    struct action *actions;
    struct event *first, *last;
    unsigned length;
    bool property_triggers_on;

    struct action *cursor; /* no action before this one is due */
    const struct rc_statement *command;
    struct source *command_source;
    bool command_tried;
    uint64_t first_try_ms;
};

bool queue_boot(struct init *init, struct failure *why);
bool queue_event(struct init *init, const char *name, struct failure *why);

/* Makes the event for a property's change, or NULL if no action cares. Append it, or free it. */
bool queue_prepare_change(struct init *init, const char *name, const char *value,
                          struct event **event, struct failure *why);
void queue_append(struct init *init, struct event *event);

/* The actions of `source`, which then replace those that came from `files`. */
bool queue_prepare_actions(struct source *source, struct action **actions);
void queue_adopt_actions(struct init *init, struct action *actions, const struct rc_file *files);

/* Runs at most one command. Returns when to call again. */
uint64_t queue_step(struct init *init);
bool queue_is_idle(const struct init *init);

/* Forgets all events and commands that are waiting. */
void queue_clear(struct init *init);
void queue_free(struct init *init);
