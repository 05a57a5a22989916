#include "journal.h"

#include <err.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

enum {
    MAX_FILE_BYTES = 128 << 10,
    MAX_LINE_BYTES = 9 << 10,
    MICROSECONDS = 1000000
};

static int file = -1, mirror = -1;
static off_t file_size;
/* Lines not yet written: a boot's kernel log would otherwise cost hundreds of writes. */
static char pending[2 * MAX_LINE_BYTES];
static size_t pending_size;

static void open_current(void)
{
    file = open("current", O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0640);
    if (file < 0)
        err(1, "cannot open the log");
    file_size = lseek(file, 0, SEEK_END);
}

static void rotate(void)
{
    close(file);
    if (rename("current", "previous") < 0)
        err(1, "cannot rotate the log");
    open_current();
}

static void write_all(int descriptor, const char *data, size_t size)
{
    for (ssize_t count; size && (count = write(descriptor, data, size)) > 0; size -= count)
        data += count;
}

void journal_open(int mirror_descriptor)
{
    mirror = mirror_descriptor;
    open_current();
}

uint64_t journal_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * MICROSECONDS + now.tv_nsec / 1000;
}

void journal_flush(void)
{
    if (file_size + (off_t)pending_size > MAX_FILE_BYTES)
        rotate();
    write_all(file, pending, pending_size);
    file_size += pending_size;
    if (mirror >= 0)
        write_all(mirror, pending, pending_size);
    pending_size = 0;
}

void journal_add(uint64_t time, const char *format, ...)
{
    if (pending_size + MAX_LINE_BYTES > sizeof pending)
        journal_flush();
    char *line = pending + pending_size;
    size_t size = snprintf(line, MAX_LINE_BYTES, "[%5u.%06u] ", (unsigned)(time / MICROSECONDS),
                           (unsigned)(time % MICROSECONDS));
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line + size, MAX_LINE_BYTES - size, format, arguments);
    va_end(arguments);

    for (; line[size]; size++)
        if ((unsigned char)line[size] < ' ' || line[size] == '\177')
            line[size] = ' ';
    while (line[size - 1] == ' ')
        size--;
    line[size++] = '\n';
    pending_size += size;
}
