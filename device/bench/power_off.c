/* The init of a bare boot. */
#include <sys/reboot.h>

int main(void)
{
    return reboot(RB_POWER_OFF);
}
