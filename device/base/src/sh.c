/*
 * The door to the shell. It runs mksh, or the program that SH_PROGRAM names, with its own
 * arguments. It is installed twice:
 *
 *   /system/bin/sh  is an ordinary command, so a script or system() keeps the caller's domain;
 *   /sbin/sh        is the entry point of the login domains, and changes the role. It lies on the
 *                   ramdisk, where it has a label of its own on any kernel.
 *
 * adbd can only ever start /bin/sh, so its service sets SH_PROGRAM=/sbin/sh.
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

enum {
    NOT_EXECUTABLE = 126,
    NOT_FOUND = 127
};

static struct iovec text(const char *string)
{
    return (struct iovec){(void *)string, strlen(string)};
}

int main(int argc, char **argv)
{
    (void)argc;
    const char *wanted = getenv("SH_PROGRAM");
    const char *program = wanted ? strdup(wanted) : "/system/bin/mksh";
    if (!program)
        return NOT_EXECUTABLE;
    unsetenv("SH_PROGRAM");
    execvp(program, argv);

    int cause = errno;
    struct iovec message[] = {text(program), text(": "), text(strerror(cause)), text("\n")};
    (void)!writev(STDERR_FILENO, message, sizeof message / sizeof *message);
    _exit(cause == ENOENT ? NOT_FOUND : NOT_EXECUTABLE);
}
