#include "linux/main_loop.h"

#include <stdio.h>
#include <unistd.h>

int main(void)
{
    if (getpid() != 1) {
        fputs("init: only the kernel starts this program, as process 1; try initctl\n", stderr);
        return 2;
    }
    run_as_init("/init.rc");
}
