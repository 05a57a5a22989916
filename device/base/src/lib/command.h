/* The one shape of request that our servers take, over a socket or over binder:
 * a list of words in, success or failure and some text out. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum {
    COMMAND_MAX_WORDS = 16,
    COMMAND_MAX_BYTES = 1024,
    REPLY_MAX_BYTES = 8192,
};

struct reply {
    bool failed;
    char text[REPLY_MAX_BYTES];
};

/* Tables of commands end with a zeroed entry. `args` follows the verb and ends with NULL. */
struct command {
    const char *verb;
    const char *usage;
    int min_args;
    int max_args;
    void (*run)(char **args, struct reply *reply);
};

/* Adds a line to the reply. A reply that outgrows its buffer fails. */
__attribute__((format(printf, 2, 3))) void reply_line(struct reply *reply, const char *format, ...);

/* Replaces the reply with an error. Returns false, for `return reply_fail(...)`. */
__attribute__((format(printf, 2, 3))) bool reply_fail(struct reply *reply, const char *format, ...);

/* Packs NULL-terminated words, each with its NUL. Returns the size, or -1 if they do not fit. */
int command_pack(const char *const *words, char packed[COMMAND_MAX_BYTES]);

/* Runs a packed request from an untrusted peer. */
void command_run(const struct command *commands, char *packed, size_t size, struct reply *reply);

/* Replaces control characters with '?', so that another's text cannot forge lines in a log. */
void make_printable(char *text);
