/*
 * Two measurements of the security server, in nanoseconds:
 *   decision  the mean time to ask selinuxfs what we may do with a label of /file_contexts;
 *   latency   the median, over several reloads of /se-policy, of a real-time thread's worst
 *             wake-up during one, with those labels and spare.te's in the SID table.
 */
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <selinux/selinux.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum {
    SECOND = 1000000000,
    PERIOD = 12000,
    RELOADS = 5,
    SPARE_TYPES = 500,
};

static atomic_int worst;

static long long now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (long long)time.tv_sec * SECOND + time.tv_nsec;
}

static long long mean_decision(void)
{
    FILE *labels = fopen("/file_contexts", "r");
    security_class_t class = string_to_security_class("file");
    long long total = 0;
    int count = 0;
    char line[512];
    char *self;

    if (!labels || !class || getcon_raw(&self))
        err(1, "preparing the questions");
    while (fgets(line, sizeof(line), labels)) {
        char *context = strstr(line, "system_u:");
        struct av_decision decision;

        if (!context)
            continue;
        context[strcspn(context, " \n")] = '\0';
        long long start = now();
        if (security_compute_av_raw(self, context, class, 0, &decision))
            err(1, "%s", context);
        total += now() - start;
        count++;
    }
    if (!count)
        errx(1, "/file_contexts has no labels");
    freecon(self);
    fclose(labels);
    return total / count;
}

static void fill_sid_table(void)
{
    for (int i = 1; i <= SPARE_TYPES; i++) {
        char context[64];

        snprintf(context, sizeof(context), "system_u:object_r:spare%d_t", i);
        if (security_check_context_raw(context))
            err(1, "%s", context);
    }
}

static void *wake_often(void *unused)
{
    for (;;) {
        long long due = now() + PERIOD;
        struct timespec time = {due / SECOND, due % SECOND};

        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, NULL);
        int late = now() - due;
        if (late > worst)
            worst = late;
    }
    return unused;
}

static int ascending(const void *left, const void *right)
{
    return *(const int *)left - *(const int *)right;
}

static int median_worst_latency(void)
{
    struct sched_param priority = {.sched_priority = 95};
    int latencies[RELOADS];
    struct stat status;
    pthread_t thread;

    fill_sid_table();
    int fd = open("/se-policy", O_RDONLY);
    if (fd < 0 || fstat(fd, &status))
        err(1, "/se-policy");
    void *policy = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE | MAP_POPULATE, fd, 0);
    if (policy == MAP_FAILED)
        err(1, "/se-policy");
    if (pthread_create(&thread, NULL, wake_often, NULL) ||
        pthread_setschedparam(thread, SCHED_FIFO, &priority))
        errx(1, "cannot start a real-time thread");

    for (int i = 0; i < RELOADS; i++) {
        worst = 0;
        if (security_load_policy(policy, status.st_size))
            err(1, "loading the policy");
        latencies[i] = worst;
    }
    qsort(latencies, RELOADS, sizeof(latencies[0]), ascending);
    return latencies[RELOADS / 2];
}

int main(int argc, char **argv)
{
    mean_decision(); /* gives each label a SID, which is no part of a decision */
    printf("decision %lld\n", mean_decision());
    if (argc > 1 && !strcmp(argv[1], "--latency"))
        printf("latency %d\n", median_worst_latency());
    return 0;
}
