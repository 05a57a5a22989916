#include "cmd/control.h"

#include "cmd/property_client.h"
#include "rc/base.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int usage(const char *form)
{
    fprintf(stderr, "usage: %s\n", form);
    return 2;
}

static bool asks_for_help(int argc, char **argv)
{
    return argc > 1 && argv[1][0] == '-';
}

/* Prints the cause if it fails. Else the caller frees the answer's text. */
static bool ask(const char *program, enum property_command command, const char *name,
                const char *value, struct property_answer *answer)
{
    if (property_request(command, name, value, answer) != 0) {
        fprintf(stderr, "%s: cannot reach init at %s: %s\n", program, PROPERTY_SOCKET,
                strerror(errno));
        return false;
    }
    if (answer->result == PROPERTY_OK)
        return true;
    /* Diagnostics of an rc file come first, and keep their own form. */
    const char *newline = command == PROPERTY_LOAD_RC ? strrchr(answer->text, '\n') : NULL;
    const char *cause = newline ? newline + 1 : answer->text;
    fprintf(stderr, "%.*s%s: %s\n", (int)(cause - answer->text), answer->text, program,
            *cause ? cause : "init refused the request");
    free(answer->text);
    return false;
}

static int ask_and_print(const char *program, enum property_command command, const char *name,
                         const char *value)
{
    struct property_answer answer;
    if (!ask(program, command, name, value, &answer))
        return 1;
    fputs(answer.text, command == PROPERTY_LOAD_RC ? stderr : stdout);
    free(answer.text);
    return 0;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static int list_properties(void)
{
    struct property_answer answer;
    if (!ask("getprop", PROPERTY_LIST, "", "", &answer))
        return 1;
    /* The text is a name, a NUL, a value and a NUL for each. */
    size_t strings = 0;
    for (size_t i = 0; i < answer.size; i++)
        strings += answer.text[i] == '\0';
    size_t count = strings / 2;
    char **names = calloc(count + 1, sizeof(*names));
    if (names) {
        char *at = answer.text;
        for (size_t i = 0; i < count; i++) {
            names[i] = at;
            at += strlen(at) + 1;
            at += strlen(at) + 1;
        }
        qsort(names, count, sizeof(*names), compare_names);
        for (size_t i = 0; i < count; i++)
            printf("[%s]: [%s]\n", names[i], names[i] + strlen(names[i]) + 1);
    } else {
        perror("getprop");
    }
    int status = names == NULL;
    free(names);
    free(answer.text);
    return status;
}

int getprop_main(int argc, char **argv)
{
    if (argc > 3 || asks_for_help(argc, argv))
        return usage("getprop [NAME [DEFAULT]]");
    if (argc == 1)
        return list_properties();
    struct property_answer answer;
    if (!ask("getprop", PROPERTY_GET, argv[1], "", &answer))
        return 1;
    puts(answer.size == 0 && argc == 3 ? argv[2] : answer.text);
    free(answer.text);
    return 0;
}

int setprop_main(int argc, char **argv)
{
    if (argc != 3 || asks_for_help(argc, argv))
        return usage("setprop NAME VALUE");
    return ask_and_print("setprop", PROPERTY_SET, argv[1], argv[2]);
}

static int control(const char *property, int argc, char **argv)
{
    const char *verb = property + strlen("ctl.");
    if (argc < 2 || asks_for_help(argc, argv)) {
        fprintf(stderr, "usage: %s SERVICE...\n", verb);
        return 2;
    }
    int status = 0;
    for (int i = 1; i < argc; i++)
        status |= ask_and_print(verb, PROPERTY_SET, property, argv[i]);
    return status;
}

int start_main(int argc, char **argv)
{
    return control("ctl.start", argc, argv);
}

int stop_main(int argc, char **argv)
{
    return control("ctl.stop", argc, argv);
}

int restart_main(int argc, char **argv)
{
    return control("ctl.restart", argc, argv);
}

static int power(const char *program, const char *verb, const char *reason)
{
    char request[256];
    snprintf(request, sizeof(request), "%s%s%s", verb, reason ? "," : "", reason ? reason : "");
    return ask_and_print(program, PROPERTY_SET, "sys.powerctl", request);
}

int reboot_main(int argc, char **argv)
{
    bool off = argc > 1 && equal(argv[1], "-p");
    if (argc - off > 2 || asks_for_help(argc - off, argv + off))
        return usage("reboot [-p] [REASON]");
    return power("reboot", off ? "shutdown" : "reboot", argv[1 + off]);
}

int poweroff_main(int argc, char **argv)
{
    if (argc > 2 || asks_for_help(argc, argv))
        return usage("poweroff [REASON]");
    return power("poweroff", "shutdown", argv[1]);
}

int initctl_main(int argc, char **argv)
{
    if (argc <= 3 && (argc == 1 || equal(argv[1], "status")))
        return ask_and_print("initctl", PROPERTY_SERVICE_STATUS, argc == 3 ? argv[2] : "", "");
    if (argc != 3 || !equal(argv[1], "load"))
        return usage("initctl status [SERVICE]\n       initctl load FILE");
    char path[PATH_MAX];
    if (!realpath(argv[2], path)) {
        fprintf(stderr, "initctl: %s: %s\n", argv[2], strerror(errno));
        return 1;
    }
    return ask_and_print("initctl", PROPERTY_LOAD_RC, "", path);
}
