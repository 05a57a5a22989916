/* Several programs in one file, chosen by the name of the link or by the first argument. */
#include "cmd/control.h"
#include "cmd/restorecon.h"
#include "rc/base.h"

#include <stdio.h>
#include <string.h>

static const struct {
    const char *name;
    int (*run)(int argc, char **argv);
} tools[] = {
    {"getprop", getprop_main},   {"initctl", initctl_main}, {"poweroff", poweroff_main},
    {"reboot", reboot_main},     {"restart", restart_main}, {"restorecon", restorecon_main},
    {"setfiles", setfiles_main}, {"setprop", setprop_main}, {"start", start_main},
    {"stop", stop_main},
};

int main(int argc, char **argv)
{
    for (int skipped = 0; skipped < 2 && skipped < argc; skipped++) {
        const char *slash = strrchr(argv[skipped], '/');
        for (size_t i = 0; i < COUNT_OF(tools); i++) {
            if (equal(tools[i].name, slash ? slash + 1 : argv[skipped]))
                return tools[i].run(argc - skipped, argv + skipped);
        }
    }
    fputs("usage: toolbox TOOL [ARG...]\ntools:", stderr);
    for (size_t i = 0; i < COUNT_OF(tools); i++)
        fprintf(stderr, " %s", tools[i].name);
    fputc('\n', stderr);
    return 2;
}
