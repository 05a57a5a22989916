/*
 * Preloaded into lmbench: makes its clock run BENCH_CLOCK_FACTOR times as fast.
 *
 * Several lmbench programs insist on timing for one or two seconds, which when counting
 * instructions are billions of them, and some print only hundredths of a microsecond. A faster
 * clock shortens the intervals and sharpens the output while the programs stay as Debian built
 * them. The host divides the results by the same factor.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>
#include <time.h>

static int64_t factor;
static int64_t origin_ns;

static int64_t now_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

__attribute__((constructor)) static void start_clock(void)
{
    const char *text = getenv("BENCH_CLOCK_FACTOR");

    factor = text ? strtol(text, NULL, 10) : 0;
    if (factor < 1) {
        fputs("fast_clock: BENCH_CLOCK_FACTOR must be a positive number\n", stderr);
        exit(2);
    }
    origin_ns = now_ns();
    /* Programs that lat_proc starts are part of what it measures: they load no extra library. */
    unsetenv("LD_PRELOAD");
    /* Tells the host that the results which follow are scaled. */
    fprintf(stderr, "clock x%d\n", (int)factor);
}

int gettimeofday(struct timeval *restrict time, void *restrict zone)
{
    int64_t us = (now_ns() - origin_ns) * factor / 1000;

    (void)zone;
    time->tv_sec = us / 1000000;
    time->tv_usec = us % 1000000;
    return 0;
}
