/*
 * usage: relabel-split WORKERS spawn|spin CONTEXTS FILE_CONTEXTS PATH
 *
 * The multicore paper's method, with threads for the Cell's SPEs. Each file's new context is
 * validated by a linear search of the policy's contexts (one a line in CONTEXTS), one search for
 * each of user, role and type. One worker does all three; three take one each; six take the odd
 * or the even entries of one. `spawn` starts the workers anew for each validation; with `spin`
 * they busy-wait for the next. Walking and rule lookup are restorecon's, in every case.
 */
#include <err.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "linux/files.h"
#include "linux/relabel.h"

#define FIELDS 3
#define MAX_WORKERS (2 * FIELDS)

static struct {
    char *(*entries)[FIELDS];
    size_t count;
} valid;

static struct {
    char *wanted[FIELDS];
    atomic_bool found[FIELDS];
    atomic_uint number; /* raised to publish the next request to busy waiters */
    atomic_long unfinished;
} request;

static long workers;
static bool spinning;
static const long worker_numbers[MAX_WORKERS] = {0, 1, 2, 3, 4, 5};

static void split_context(char *context, char *fields[FIELDS])
{
    for (int i = 0; i < FIELDS; i++) {
        if (!(fields[i] = next_field(&context, ":")))
            errx(1, "a context lacks a field");
    }
}

static void read_valid_contexts(const char *path)
{
    char *text;
    size_t size;

    if (read_file(path, 1 << 24, &text, &size) ||
        !(valid.entries = calloc(size / (2 * FIELDS) + 1, sizeof(*valid.entries))))
        errx(1, "cannot read %s", path);
    for (char *line; (line = next_line(&text));)
        split_context(line, valid.entries[valid.count++]);
}

static void search(long field, size_t first, size_t step)
{
    for (size_t i = first; i < valid.count; i += step) {
        if (!strcmp(valid.entries[i][field], request.wanted[field]))
            request.found[field] = true;
        if (atomic_load_explicit(&request.found[field], memory_order_relaxed))
            return;
    }
}

static void *search_once(void *number)
{
    long worker = *(const long *)number;

    search(worker % FIELDS, worker / FIELDS, workers / FIELDS);
    return NULL;
}

/* A waiter yields: with fewer CPUs than threads, a pure spin would only measure time slices. */
static void *search_for_ever(void *number)
{
    for (unsigned served = 0;; served++) {
        while (request.number == served)
            sched_yield();
        search_once(number);
        request.unfinished--;
    }
    return NULL;
}

static void start_workers(pthread_t *threads, void *(*body)(void *))
{
    for (long i = 0; i < workers; i++) {
        if (pthread_create(&threads[i], NULL, body, (void *)&worker_numbers[i]))
            errx(1, "cannot start a thread");
    }
}

static void validate(void *data, const char *path, const char *from, const char *to)
{
    pthread_t threads[MAX_WORKERS] = {0};
    char *context = strdup(to);

    (void)data, (void)from;
    if (!context)
        errx(1, "out of memory");
    split_context(context, request.wanted);
    for (int i = 0; i < FIELDS; i++)
        request.found[i] = false;

    if (workers == 1) {
        for (long field = 0; field < FIELDS; field++)
            search(field, 0, 1);
    } else if (spinning) {
        request.unfinished = workers;
        request.number++;
        while (request.unfinished)
            sched_yield();
    } else {
        start_workers(threads, search_once);
        for (long i = 0; i < workers; i++)
            pthread_join(threads[i], NULL);
    }
    if (!request.found[0] || !request.found[1] || !request.found[2])
        errx(1, "%s: %s is not valid", path, to);
    free(context);
}

int main(int argc, char **argv)
{
    struct file_labels_error error;
    pthread_t threads[MAX_WORKERS];

    workers = argc == 6 ? strtol(argv[1], NULL, 10) : 0;
    if (workers != 1 && workers != FIELDS && workers != MAX_WORKERS)
        errx(2, "usage: 1|3|6 spawn|spin CONTEXTS FILE_CONTEXTS PATH");
    spinning = workers > 1 && equal(argv[2], "spin");
    read_valid_contexts(argv[3]);

    struct relabel job = {file_labels_load(argv[4], &error), .recursive = true,
                          .changed = validate};
    if (!job.labels)
        errx(1, "%s:%u: %s", argv[4], error.line, error.cause);
    if (spinning)
        start_workers(threads, search_for_ever);
    return !relabel_path(&job, argv[5]);
}
