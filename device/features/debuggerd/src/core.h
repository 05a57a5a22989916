/* Reading the state of a crashed process from the notes at the head of its core dump. The kernel
 * writes them, so debuggerd needs no ptrace. */
#pragma once

#include <stdbool.h>
#include <stdio.h>
#include <sys/types.h>

/* Reads the notes from a core that may be a pipe. Those beyond `capacity` belong to further
 * threads and are left out. Returns their size, or -1. */
ssize_t core_read_notes(FILE *core, unsigned char *notes, size_t capacity);

/* Prints process, signal and registers. Returns false if the notes lack one of them. */
bool core_describe(const unsigned char *notes, size_t size, FILE *out);
