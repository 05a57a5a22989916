#include "core/shutdown.h"

#include "core/init.h"
#include "core/log.h"
#include "rc/values.h"

#include <stdio.h>
#include <string.h>

#define DEFAULT_TIMEOUT_SECONDS 3
#define PATIENCE_MS 500 /* with one service, before the next is signalled too */
#define KILL_WAIT_MS 1000

bool shutdown_request(struct init *init, const char *request, struct failure *why)
{
    if (!rc_check_power_request(request, why))
        return false;
    if (init->shutdown.phase == UP) {
        init->shutdown.phase = REQUESTED;
        snprintf(init->shutdown.request, sizeof(init->shutdown.request), "%s", request);
    }
    return true;
}

static uint64_t timeout_ms(struct init *init)
{
    int seconds;
    if (!rc_parse_number(property_get(init, "ro.build.shutdown_timeout"), 0, 3600, &seconds,
                         &(struct failure){0}))
        seconds = DEFAULT_TIMEOUT_SECONDS;
    return seconds * UINT64_C(1000);
}

/* The functions for the phases return when to look again, or 0 once the phase is over. */
static uint64_t begin(struct init *init)
{
    struct failure why;
    log_line(LEVEL_INFO, "going down: %s", init->shutdown.request);
    queue_clear(init);
    services_release_queue(init);
    if (!queue_event(init, "shutdown", &why))
        log_line(LEVEL_ERROR, "the shutdown actions are skipped: %s", why.text);
    return 0;
}

static uint64_t await_actions(struct init *init, uint64_t now)
{
    uint64_t end = init->shutdown.phase_began_ms + timeout_ms(init);
    if (queue_is_idle(init))
        return 0;
    if (now < end)
        return end;
    log_line(LEVEL_WARNING, "the shutdown actions take too long, and are cut short");
    queue_clear(init);
    return 0;
}

static uint64_t stop_services(struct init *init, uint64_t now, bool critical)
{
    struct shutdown *shutdown = &init->shutdown;
    uint64_t grace = timeout_ms(init);
    /* Past this point, order gives way to a bound on the whole. */
    uint64_t hurry = shutdown->phase_began_ms + grace;
    uint64_t give_up = hurry + grace + KILL_WAIT_MS;
    bool any_left = false;
    for (struct service *service = init->services.newest; service; service = service->older) {
        if (service->definition->shutdown_critical != critical)
            continue;
        any_left = true;
        if (service->state == RUNNING) {
            service_terminate(init, service, grace);
            shutdown->awaited = service;
            shutdown->patience_ends_ms = now + PATIENCE_MS;
        }
        if (service == shutdown->awaited && now < shutdown->patience_ends_ms && now < hurry)
            return shutdown->patience_ends_ms;
    }
    return any_left && now < give_up ? give_up : 0;
}

static uint64_t kill_strays(struct init *init, uint64_t now)
{
    uint64_t end = init->shutdown.phase_began_ms + KILL_WAIT_MS;
    if (!os_has_children() || now >= end)
        return 0;
    os_kill_everything();
    return end;
}

static uint64_t run_phase(struct init *init, uint64_t now)
{
    switch (init->shutdown.phase) {
    case REQUESTED:
        return begin(init);
    case RUNNING_ACTIONS:
        return await_actions(init, now);
    case STOPPING_SERVICES:
    case STOPPING_CRITICAL:
        return stop_services(init, now, init->shutdown.phase == STOPPING_CRITICAL);
    case KILLING_STRAYS:
        return kill_strays(init, now);
    default:
        return NEVER;
    }
}

uint64_t shutdown_step(struct init *init)
{
    struct shutdown *shutdown = &init->shutdown;
    uint64_t now = os_now_ms();
    uint64_t next = run_phase(init, now);
    if (next != 0)
        return next;
    shutdown->phase++;
    shutdown->phase_began_ms = now;
    if (shutdown->phase == HALTED) {
        const char *comma = strchr(shutdown->request, ',');
        os_halt(after_prefix(shutdown->request, "reboot") != NULL, comma ? comma + 1 : "");
    }
    return 0;
}
