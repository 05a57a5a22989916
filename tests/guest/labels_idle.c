/* A daemon that needs no permission. */
#include <unistd.h>

int main(void)
{
    return pause();
}
