/* Plays a scenario from standard input against init's core on the fake system, and prints the
 * trace. With --starve it plays it once more for each allocation, which then fails.
 *
 *   file PATH HEX | boot | wait MS | end NAME STATUS | request UID CONTEXT HEX | deadline */
#include "core/requests.h"
#include "fake_os.h"

#include <assert.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define TURNS 200000

struct step {
    const char *verb, *words[2];
    char *bytes;
    size_t size;
};

static unsigned long allocations, failing;

static bool must_fail(void)
{
    if (++allocations != failing)
        return false;
    errno = ENOMEM;
    return true;
}

/* The linker's --wrap sends every call in our own objects here. */
#define WRAP(type, name, parameters, arguments)                                                    \
    type __real_##name parameters;                                                                 \
    type __wrap_##name parameters                                                                  \
    {                                                                                              \
        return must_fail() ? NULL : __real_##name arguments;                                       \
    }
/* NOLINTBEGIN(bugprone-macro-parentheses) */
WRAP(void *, malloc, (size_t size), (size))
WRAP(void *, calloc, (size_t count, size_t size), (count, size))
WRAP(void *, realloc, (void *old, size_t size), (old, size))
WRAP(char *, strdup, (const char *text), (text))
/* NOLINTEND(bugprone-macro-parentheses) */

static struct step parse_step(char *line)
{
    struct step step = {.verb = next_field(&line, " ")};
    size_t words = equal(step.verb, "file") ? 1 : 2;
    for (size_t i = 0; i < COUNT_OF(step.words); i++) {
        const char *word = i < words ? next_field(&line, " ") : NULL;
        step.words[i] = word ? word : "";
    }
    step.bytes = line;
    for (; *line; line += 2)
        step.bytes[step.size++] = (char)strtoul((char[]){line[0], line[1], 0}, NULL, 16);
    return step;
}

static void request(struct init *init, const struct step *step)
{
    const struct peer peer = {7, strtoul(step->words[0], NULL, 10), 0, step->words[1]};
    struct reply reply = {0};
    if (!request_serve(init, &peer, step->bytes, step->size, &reply)) {
        fake_trace("reply incomplete");
    } else if (reply.silent) {
        fake_trace("reply none");
    } else {
        for (size_t i = 0; i < reply.text.size; i++) {
            if (reply.text.bytes[i] == '\0' || reply.text.bytes[i] == '\n')
                reply.text.bytes[i] = '|';
        }
        fake_trace("reply %#x%s%s", reply.result, reply.text.size ? " " : "",
                   reply.text.size ? reply.text.bytes : "");
    }
    free(reply.text.bytes);
}

static void play(const struct step *steps, size_t count)
{
    static struct init init;
    bool booted = false;
    fake_reset(stdout);
    fake_trace("begin");
    allocations = 0;
    for (const struct step *step = steps; step < steps + count; step++) {
        if (equal(step->verb, "file")) {
            fake_add_file(step->words[0], step->bytes, step->size);
        } else if (equal(step->verb, "boot")) {
            init_boot(&init, "/init.rc");
            booted = true;
        } else if (equal(step->verb, "end")) {
            fake_end_process(step->words[0], (int)strtol(step->words[1], NULL, 10));
        } else if (equal(step->verb, "request")) {
            request(&init, step);
        }
        uint64_t time = equal(step->verb, "wait") ? strtoull(step->words[0], NULL, 10) : 0;
        uint64_t deadline = booted ? fake_run(&init, time, TURNS) : NEVER;
        if (equal(step->verb, "deadline"))
            fake_trace("deadline %lld", (long long)deadline);
    }
    init_free(&init);
    init = (struct init){0}; /* so that whatever is left counts as a leak */
}

int main(int argc, char **argv)
{
    static char scenario[16 << 20];
    static struct step steps[20000];
    size_t count = 0;
    size_t size = fread(scenario, 1, sizeof(scenario), stdin);
    assert(size < sizeof(scenario));
    for (char *rest = scenario, *line; (line = next_line(&rest));) {
        assert(count < COUNT_OF(steps));
        steps[count++] = parse_step(line);
    }
    play(steps, count);
    if (argc > 1 && equal(argv[1], "--starve")) {
        for (unsigned long total = allocations; failing++ < total;)
            play(steps, count);
    }
    return 0;
}
