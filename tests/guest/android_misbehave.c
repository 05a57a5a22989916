/* A program that crashes, forks without end, or eats memory. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    MEGABYTE = 1 << 20
};

/* With a value in r4 that the tombstone must show. */
static void crash(void)
{
    __asm__ volatile("mov r4, %0\n\tstr r4, [%1]"
                     :
                     : "r"(0x5e11beef), "r"(0xbad0)
                     : "r4", "memory");
}

/* Every process keeps forking. The first one says when the kernel refuses. */
_Noreturn static void fork_for_ever(void)
{
    for (pid_t reporter = getpid();;) {
        if (fork() >= 0)
            continue;
        if (getpid() == reporter) {
            dprintf(STDOUT_FILENO, "fork refused with errno %d\n", errno);
            reporter = 0;
        }
        sleep(1);
    }
}

_Noreturn static void eat_memory(void)
{
    static char *volatile block;
    int eaten = 0;
    for (; (block = malloc(MEGABYTE)); eaten++)
        memset(block, 1, MEGABYTE);
    dprintf(STDOUT_FILENO, "memory refused after %d MB\n", eaten);
    for (;;)
        pause();
}

int main(int argc, char **argv)
{
    const char *how = argc > 1 ? argv[1] : "";
    if (strcmp(how, "fork") == 0)
        fork_for_ever();
    if (strcmp(how, "memory") == 0)
        eat_memory();
    crash();
    return EXIT_FAILURE;
}
