#include "rc/tokenizer.h"

#include <string.h>

static bool is_blank(char c)
{
    return c == ' ' || c == '\t' || c == '\r';
}

static const char *skip_blanks(const char *at, const char *end)
{
    while (at < end && is_blank(*at))
        at++;
    return at;
}

static void set_fault(struct rc_tokenizer *t, enum rc_line_fault fault)
{
    if (!t->fault)
        t->fault = fault;
}

static void skip_to_line_end(struct rc_tokenizer *t)
{
    const char *newline = memchr(t->next, '\n', t->end - t->next);
    t->next = newline ? newline : t->end;
}

static void append(struct rc_tokenizer *t, char c)
{
    if (c == '\0')
        set_fault(t, RC_LINE_NUL_BYTE);
    else if (t->used >= RC_MAX_LINE_BYTES)
        set_fault(t, RC_LINE_TOO_LONG);
    else
        t->storage[t->used++] = c;
}

/* Nothing is escaped between quotes. */
static void read_quoted(struct rc_tokenizer *t)
{
    const char *close = memchr(t->next, '"', t->end - t->next);
    if (!close) {
        set_fault(t, RC_LINE_UNCLOSED_QUOTE);
        skip_to_line_end(t);
        return;
    }
    for (; t->next < close; t->next++) {
        if (*t->next == '\r' && t->next[1] == '\n')
            continue;
        if (*t->next == '\n') {
            t->next_line++;
            t->quote_spans_lines |= t->used == 0 || t->storage[t->used - 1] != '\\';
        }
        append(t, *t->next);
    }
    t->next++;
}

static void read_escape(struct rc_tokenizer *t)
{
    const char *rest = skip_blanks(t->next, t->end);
    if (rest == t->end) {
        t->next = rest;
    } else if (*rest == '\n') {
        /* A fold joins the lines with nothing between them. */
        t->next_line++;
        t->next = rest + 1;
        while (t->next < t->end && (*t->next == ' ' || *t->next == '\t'))
            t->next++;
    } else {
        char c = *t->next++;
        if (c != '\r')
            append(t, c == 'n' ? '\n' : c == 'r' ? '\r' : c == 't' ? '\t' : c);
    }
}

static void read_word(struct rc_tokenizer *t)
{
    size_t start = t->used;
    while (t->next < t->end && !is_blank(*t->next) && *t->next != '\n') {
        char c = *t->next++;
        if (c == '"')
            read_quoted(t);
        else if (c == '\\')
            read_escape(t);
        else
            append(t, c);
    }
    if (t->used > RC_MAX_LINE_BYTES) {
        set_fault(t, RC_LINE_TOO_LONG);
    } else if (t->count == RC_MAX_WORDS) {
        set_fault(t, RC_LINE_TOO_MANY_WORDS);
    } else {
        t->storage[t->used++] = '\0';
        t->words[t->count++] = t->storage + start;
    }
}

unsigned rc_find_stray_return(const char *text, size_t size)
{
    unsigned line = 1;
    bool has_text = false, has_return = false;
    for (const char *c = text; c < text + size; c++) {
        if (*c == '\n') {
            line++;
            has_text = has_return = false;
        } else if (*c == '\r') {
            has_return = has_text;
        } else if (!is_blank(*c) && *c) {
            if (has_return)
                return line;
            has_text = true;
        }
    }
    return 0;
}

void rc_tokenizer_start(struct rc_tokenizer *t, char *text, size_t size)
{
    /* Where there are line feeds, a carriage return is a blank, as it is to Android. */
    if (!memchr(text, '\n', size)) {
        for (size_t i = 0; i < size; i++)
            text[i] = text[i] == '\r' ? '\n' : text[i];
    }
    bool has_byte_order_mark = size >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0;
    t->next = has_byte_order_mark ? text + 3 : text;
    t->end = text + size;
    t->next_line = 1;
}

bool rc_tokenizer_next(struct rc_tokenizer *t)
{
    t->count = t->used = 0;
    t->fault = RC_LINE_SOUND;
    t->quote_spans_lines = false;
    while ((t->next = skip_blanks(t->next, t->end)) < t->end) {
        if (*t->next == '\n') {
            if (t->count)
                break;
            t->next++;
            t->next_line++;
        } else if (*t->next == '#') {
            skip_to_line_end(t);
        } else {
            if (!t->count)
                t->line = t->next_line;
            read_word(t);
        }
    }
    t->words[t->count] = NULL;
    return t->count > 0;
}

bool rc_line_is_sound(const struct rc_tokenizer *t, struct failure *why)
{
    switch (t->fault) {
    case RC_LINE_UNCLOSED_QUOTE:
        return fail(why, "a quote is never closed");
    case RC_LINE_TOO_LONG:
        return fail(why, "the line is longer than the limit of %d bytes", RC_MAX_LINE_BYTES);
    case RC_LINE_TOO_MANY_WORDS:
        return fail(why, "the line has more than the limit of %d words", RC_MAX_WORDS);
    case RC_LINE_NUL_BYTE:
        return fail(why, "the line holds a NUL byte; save the file as UTF-8");
    default:
        return true;
    }
}
