/* The least that a service can be. */
#include <unistd.h>

int main(void)
{
    pause();
    return 0;
}
