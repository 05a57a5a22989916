/* Splits the text of an rc file into lines of words. */
#pragma once

#include "rc/base.h"
#include "rc/bounds.h"

enum rc_line_fault {
    RC_LINE_SOUND,
    RC_LINE_UNCLOSED_QUOTE,
    RC_LINE_TOO_LONG,
    RC_LINE_TOO_MANY_WORDS,
    RC_LINE_NUL_BYTE,
};

struct rc_tokenizer {
    const char *next, *end;
    unsigned next_line;

    /* The line last read, with the lines folded into it. */
    unsigned line;            /* where it begins */
    enum rc_line_fault fault; /* if set, the words are incomplete */
    bool quote_spans_lines;   /* with no backslash to show that this was meant */
    size_t count;
    char *words[RC_MAX_WORDS + 1]; /* ends with NULL */
    size_t used;
    char storage[RC_MAX_LINE_BYTES + 1];
};

/* In a text without line feeds, it turns each carriage return into one. */
void rc_tokenizer_start(struct rc_tokenizer *tokenizer, char *text, size_t size);

/* The first line with a carriage return between its words, or 0. Such lines were meant as two. */
unsigned rc_find_stray_return(const char *text, size_t size);
#define RC_STRAY_RETURN "the line ends are mixed, and a CR alone does not end this line"
#define RC_STRAY_RETURN_HINT "save the file with LF line ends"

/* Reads on to the next line that has a word. Returns false at the end of the text. */
bool rc_tokenizer_next(struct rc_tokenizer *tokenizer);

/* Returns false, and says why, if the line last read has a fault. */
bool rc_line_is_sound(const struct rc_tokenizer *tokenizer, struct failure *why);
