/* The smallest daemon: says that it runs, and waits. */
#include <stdio.h>
#include <unistd.h>

int main(void)
{
    puts("foo is up");
    fflush(stdout);
    return pause();
}
