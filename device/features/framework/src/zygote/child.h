/* Turning a fork of zygote into an app, without exec. */
#pragma once

#include "command.h"

#include <sys/types.h>

struct child {
    uid_t uid;
    const char *domain;
    const char *code;      /* a shared object that defines app_main() */
    const char *directory; /* where it runs */
    char **argv;           /* argv[0] becomes the process's name */
};

/* Remembers where the kernel reads this process's command line, for children to overwrite. */
void child_remember_title(int argc, char **argv);

/* Returns the pid once the child has its identity and its code, or -1 with the cause in `reply`. */
pid_t child_start(const struct child *child, struct reply *reply);

/* Kills every process of `uid`, including any that an app forked and detached. */
bool child_kill_uid(uid_t uid, struct reply *reply);
