#include "cmd/restorecon.h"

#include <errno.h>
#include <limits.h>
#include <mntent.h>
#include <selinux/selinux.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cmd/relabel_pool.h"
#include "rc/base.h"

#define EXIT_USAGE 2
#define COMMON_OPTIONS                                                                             \
    "  -n       change nothing\n"                                                                  \
    "  -v       print each change\n"                                                               \
    "  -T N     use N threads, at most 64; 0 is one for each CPU\n"

struct command {
    const char *name;
    const char *usage;
    struct relabel job;
    unsigned workers;
    bool verbose;
};

static void print_change(void *data, const char *path, const char *from, const char *to)
{
    const struct command *command = data;

    printf("%s %s from %s to %s\n", command->job.dry_run ? "Would relabel" : "Relabeled", path,
           from, to);
}

static void print_failure(void *data, const char *path, const char *cause)
{
    const struct command *command = data;

    (void)fprintf(stderr, "%s: %s: %s\n", command->name, path, cause);
}

static int usage(const struct command *command)
{
    (void)fputs(command->usage, stderr);
    return EXIT_USAGE;
}

static bool parse_workers(const char *text, unsigned *workers)
{
    char *end;
    long count = strtol(text, &end, 10);

    if (end == text || *end || count < 0 || count > RELABEL_MAX_WORKERS)
        return false;
    if (count == 0)
        count = sysconf(_SC_NPROCESSORS_ONLN);
    *workers = count > 1 ? (unsigned)count : 1;
    return true;
}

/* -F and -q are upstream's names for what we always do: set whole contexts, and keep quiet. */
static bool parse_options(struct command *command, int argc, char **argv, const char *letters)
{
    for (int letter; (letter = getopt(argc, argv, letters)) != -1;) {
        if (letter == '?' || (letter == 'T' && !parse_workers(optarg, &command->workers)))
            return false;
        if (letter == 'r' && strstr(letters, "r:"))
            command->job.root = optarg;
        command->job.recursive |= letter == 'R' || letter == 'r';
        command->job.dry_run |= letter == 'n';
        command->verbose |= letter == 'v';
    }
    return true;
}

static bool has_option(const char *options, const char *start)
{
    const char *found = strstr(options, start);

    return found && (found == options || found[-1] == ',');
}

/* Why labels cannot be set on the mount that holds `path`, or NULL if they can, as far as we see.
 */
static const char *why_labels_are_fixed(const char *path)
{
    char resolved[PATH_MAX];
    FILE *mounts = relabel_resolve(path, resolved) ? setmntent("/proc/mounts", "re") : NULL;
    const char *why = NULL;
    size_t longest = 0;

    if (!mounts)
        return NULL;
    for (const struct mntent *mount; (mount = getmntent(mounts));) {
        const char *point = equal(mount->mnt_dir, "/") ? "" : mount->mnt_dir;
        const char *below = after_prefix(resolved, point);

        if (!below || (*below && *below != '/') || strlen(point) < longest)
            continue;
        longest = strlen(point);
        if (has_option(mount->mnt_opts, "seclabel"))
            why = NULL;
        else if (has_option(mount->mnt_opts, "pathlabels="))
            why = "labels cannot be set here: the kernel takes them from the policy's path rules";
        else
            why = "labels cannot be set here: the policy or the mount options fix them";
    }
    endmntent(mounts);
    return why;
}

/* A domain that may not ask goes on: the kernel checks each context again when it is set. */
static bool context_is_valid(const char *context)
{
    return security_check_context_raw(context) == 0 || errno != EINVAL;
}

static int run(struct command *command, const char *rules, char **paths)
{
    struct file_labels_error error;
    bool succeeded = true;

    /* is_selinux_enabled() would also want /etc/selinux/config. */
    if (security_getenforce() < 0 && errno == ENOENT) {
        (void)fprintf(stderr, "%s: SELinux is disabled, so files have no labels\n", command->name);
        return EXIT_FAILURE;
    }
    struct file_labels *labels = file_labels_load(rules, &error);
    if (!labels || !file_labels_validate(labels, context_is_valid, &error)) {
        if (error.line)
            (void)fprintf(stderr, "%s:%u: error: %s\n", rules, error.line, error.cause);
        else
            print_failure(command, rules, error.cause);
        file_labels_free(labels);
        return EXIT_FAILURE;
    }

    command->job.labels = labels;
    command->job.data = command;
    command->job.changed = command->verbose ? print_change : NULL;
    command->job.failed = print_failure;
    for (; *paths; paths++) {
        /* Even there, the walk shows whether the labels are those of the rules. */
        const char *fixed = why_labels_are_fixed(*paths);

        if (fixed)
            print_failure(command, *paths, fixed);
        succeeded &= relabel_in_parallel(&command->job, *paths, fixed ? 1 : command->workers);
    }
    file_labels_free(labels);
    return succeeded && fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

int restorecon_main(int argc, char **argv)
{
    struct command command = {
        .name = "restorecon",
        .usage = "usage: restorecon [-Rnv] [-T N] PATH...\n"
                 "Gives files the labels that " FILE_LABELS_PATH " names.\n"
                 "  -R       also all that is below, on the same mount\n" COMMON_OPTIONS,
        .workers = 1,
    };

    if (!parse_options(&command, argc, argv, "FRT:nrv") || optind == argc)
        return usage(&command);
    return run(&command, FILE_LABELS_PATH, argv + optind);
}

int setfiles_main(int argc, char **argv)
{
    char root[PATH_MAX];
    struct command command = {
        .name = "setfiles",
        .usage = "usage: setfiles [-nv] [-T N] [-r ROOT] FILE_CONTEXTS PATH...\n"
                 "Labels each PATH and all that is below it, on the same mount.\n"
                 "  -r ROOT  look paths up as if ROOT were /\n" COMMON_OPTIONS,
        .job.recursive = true,
        .workers = 1,
    };

    if (!parse_options(&command, argc, argv, "FT:nqr:v") || argc - optind < 2)
        return usage(&command);
    if (command.job.root) {
        if (!realpath(command.job.root, root)) {
            print_failure(&command, command.job.root, strerror(errno));
            return EXIT_FAILURE;
        }
        command.job.root = root;
    }
    return run(&command, argv[optind], argv + optind + 1);
}
