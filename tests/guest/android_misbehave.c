/* A program that crashes, forks without end, eats memory, or tries a way around the policy. */
#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <unistd.h>

enum {
    MEGABYTE = 1 << 20
};

#ifdef __aarch64__
#define FIFTH_REGISTER "x4"
#else
#define FIFTH_REGISTER "r4"
#endif

/* With a value in a register that the tombstone must show. */
static void crash(void)
{
    __asm__ volatile("mov " FIFTH_REGISTER ", %0\n\tstr " FIFTH_REGISTER ", [%1]"
                     :
                     : "r"(0x5e11beefUL), "r"(0xbad0UL)
                     : FIFTH_REGISTER, "memory");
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

/* Only the bare /sdcard may be mounted on. */
static int move_a_mount(void)
{
    umount("/sdcard");
    int error = mount("/tmp", "/sdcard", NULL, MS_MOVE, NULL) < 0 ? errno : 0;
    dprintf(STDOUT_FILENO, "move ended with errno %d\n", error);
    return EXIT_SUCCESS;
}

static int write_through_proc(const char *what, uintptr_t address)
{
    char byte;
    int memory = open("/proc/self/mem", O_RDWR);
    off_t at = (off_t)address;
    int error = pread(memory, &byte, 1, at) == 1 && pwrite(memory, &byte, 1, at) == 1 ? 0 : errno;
    dprintf(STDOUT_FILENO, "writing %s ended with errno %d\n", what, error);
    return close(memory);
}

int main(int argc, char **argv)
{
    const char *how = argc > 1 ? argv[1] : "";
    if (strcmp(how, "fork") == 0)
        fork_for_ever();
    if (strcmp(how, "memory") == 0)
        eat_memory();
    if (strcmp(how, "move") == 0)
        return move_a_mount();
    if (strcmp(how, "rewrite") == 0)
        return write_through_proc("data", (uintptr_t)&how) ||
               write_through_proc("code", (uintptr_t)crash);
    crash();
    return EXIT_FAILURE;
}
