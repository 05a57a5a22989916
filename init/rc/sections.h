/* Inside the parser: what imports.c, sections.c and options.c share. */
#pragma once

#include "rc/parser.h"

struct rc_parser {
    struct rc_script *script;
    const struct rc_host *host;
    struct rc_action **action_tail;
    struct rc_service **service_tail;
    struct table services;
    unsigned files_read;
};

void rc_report(struct rc_parser *parser, struct rc_place place, bool is_error, const char *message,
               const char *hint);

/* Parses one file's text. Returns its import lines, each with the path as its argument. */
struct rc_statement *rc_parse_text(struct rc_parser *parser, const char *file, char *text,
                                   size_t size);

/* Checks an option's arguments and records them in `service`. */
bool rc_apply_option(struct rc_parser *parser, struct rc_service *service,
                     const struct rc_statement *option, struct failure *why);
