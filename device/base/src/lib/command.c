#include "command.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void make_printable(char *text)
{
    for (; *text; text++) {
        if ((unsigned char)*text < ' ' || *text == '\x7f')
            *text = '?';
    }
}

void reply_line(struct reply *reply, const char *format, ...)
{
    if (reply->failed)
        return;

    size_t used = strlen(reply->text);
    size_t room = sizeof(reply->text) - used;
    va_list args;
    va_start(args, format);
    int length = vsnprintf(reply->text + used, room, format, args);
    va_end(args);
    if (length < 0 || (size_t)length + sizeof("\n") > room) {
        reply_fail(reply, "the reply is longer than %d bytes", REPLY_MAX_BYTES);
        return;
    }
    make_printable(reply->text + used);
    memcpy(reply->text + used + length, "\n", sizeof("\n"));
}

bool reply_fail(struct reply *reply, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vsnprintf(reply->text, sizeof(reply->text), format, args);
    va_end(args);
    make_printable(reply->text);
    reply->failed = true;
    return false;
}

int command_pack(const char *const *words, char packed[COMMAND_MAX_BYTES])
{
    size_t used = 0;
    for (int count = 0; words[count]; count++) {
        size_t size = strlen(words[count]) + 1;
        if (count == COMMAND_MAX_WORDS || size > COMMAND_MAX_BYTES - used)
            return -1;
        memcpy(packed + used, words[count], size);
        used += size;
    }
    return (int)used;
}

static void fail_with_usage(const struct command *commands, struct reply *reply)
{
    char usage[256] = "";
    for (const struct command *command = commands; command->verb; command++) {
        size_t used = strlen(usage);
        snprintf(usage + used, sizeof(usage) - used, "%s%s%s%s", used ? " | " : "", command->verb,
                 *command->usage ? " " : "", command->usage);
    }
    reply_fail(reply, "usage: %s", usage);
}

void command_run(const struct command *commands, char *packed, size_t size, struct reply *reply)
{
    reply->failed = false;
    reply->text[0] = '\0';
    if (size > COMMAND_MAX_BYTES || (size > 0 && packed[size - 1] != '\0')) {
        reply_fail(reply, "malformed request");
        return;
    }

    char *words[COMMAND_MAX_WORDS + 1] = {0};
    int count = 0;
    for (size_t at = 0; at < size; at += strlen(packed + at) + 1) {
        if (count == COMMAND_MAX_WORDS) {
            reply_fail(reply, "more than %d words in the request", COMMAND_MAX_WORDS);
            return;
        }
        words[count++] = packed + at;
    }

    for (const struct command *command = commands; count > 0 && command->verb; command++) {
        int args = count - 1;
        if (strcmp(command->verb, words[0]) == 0 && args >= command->min_args &&
            args <= command->max_args) {
            command->run(words + 1, reply);
            return;
        }
    }
    fail_with_usage(commands, reply);
}
