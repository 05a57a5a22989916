#include "framework/services.h"

#include <errno.h>
#include <stdint.h>
#include <string.h>
#include <sys/types.h>
#include <time.h>

#include <binder.h>

enum {
    BINDER_MAP_BYTES = 128 * 1024,
    RUN_COMMAND = 1, /* the transaction code of every service here */
    MAX_SERVICE_NAME = 127,
    MANAGER_PARCEL_WORDS = 128,
    DUMPSYS_PRIORITY_DEFAULT = 1 << 3, /* servicemanager lists only services that have one */
    MANAGER_WAIT_SECONDS = 60,
    POLLS_A_SECOND = 50,
};

/* A parcel's buffer also holds a status, a length and padding. */
#define PARCEL_WORDS(bytes) ((bytes) / sizeof(uint32_t) + 4)

static struct binder_state *driver;

static bool open_driver(struct reply *reply)
{
    if (!driver)
        driver = binder_open("/dev/binder", BINDER_MAP_BYTES);
    return driver || reply_fail(reply, "cannot open /dev/binder: %s", strerror(errno));
}

static void pause_between_polls(void)
{
    nanosleep(&(struct timespec){.tv_nsec = 1000000000 / POLLS_A_SECOND}, NULL);
}

static void put_bytes(struct binder_io *parcel, const char *bytes, size_t size)
{
    bio_put_uint32(parcel, (uint32_t)size);
    for (size_t at = 0; at < size; at += sizeof(uint32_t)) {
        uint32_t word = 0;
        memcpy(&word, bytes + at, size - at < sizeof(word) ? size - at : sizeof(word));
        bio_put_uint32(parcel, word);
    }
}

/* Returns the size, or -1 if the parcel is cut short or holds more than `capacity` bytes. */
static ssize_t get_bytes(struct binder_io *parcel, char *bytes, size_t capacity)
{
    if (parcel->data_avail < sizeof(uint32_t))
        return -1;
    size_t size = bio_get_uint32(parcel);
    if (size > capacity || size > parcel->data_avail)
        return -1;
    memcpy(bytes, parcel->data, size);
    return (ssize_t)size;
}

static void begin_manager_request(struct binder_io *parcel, uint32_t buffer[MANAGER_PARCEL_WORDS])
{
    bio_init(parcel, buffer, MANAGER_PARCEL_WORDS * sizeof(uint32_t), 4);
    bio_put_uint32(parcel, 0); /* strict mode policy */
    bio_put_uint32(parcel, 0); /* work source */
    bio_put_string16_x(parcel, SVC_MGR_NAME);
}

static bool manager_answers(void)
{
    uint32_t buffer[MANAGER_PARCEL_WORDS];
    struct binder_io request, answer;
    begin_manager_request(&request, buffer);
    if (binder_call(driver, &request, &answer, BINDER_SERVICE_MANAGER, PING_TRANSACTION) != 0)
        return false;
    binder_done(driver, &request, &answer);
    return true;
}

bool service_publish(const char *name, const struct command *commands, struct reply *reply)
{
    if (!open_driver(reply))
        return false;
    for (int polls = 0; !manager_answers(); polls++) {
        if (polls == MANAGER_WAIT_SECONDS * POLLS_A_SECOND)
            return reply_fail(reply, "servicemanager does not answer");
        pause_between_polls();
    }

    uint32_t buffer[MANAGER_PARCEL_WORDS];
    struct binder_io request, answer;
    begin_manager_request(&request, buffer);
    bio_put_string16_x(&request, name);
    bio_put_obj(&request, (void *)commands);
    bio_put_uint32(&request, 0); /* not for isolated processes */
    bio_put_uint32(&request, DUMPSYS_PRIORITY_DEFAULT);
    if (binder_call(driver, &request, &answer, BINDER_SERVICE_MANAGER, SVC_MGR_ADD_SERVICE) != 0)
        return reply_fail(reply, "cannot call servicemanager");
    bool added = bio_get_uint32(&answer) == 0;
    binder_done(driver, &request, &answer);
    return added || reply_fail(reply, "servicemanager refused to add the service %s", name);
}

static int answer_call(struct binder_state *state, struct binder_transaction_data_secctx *call,
                       struct binder_io *request, struct binder_io *answer)
{
    (void)state;
    if (call->transaction_data.code == PING_TRANSACTION)
        return 0;

    char packed[COMMAND_MAX_BYTES];
    ssize_t size = get_bytes(request, packed, sizeof(packed));
    if (call->transaction_data.code != RUN_COMMAND || size < 0)
        return -1;

    /* The driver, not the caller, supplies this pointer: it is the one that we published. */
    const struct command *commands = (void *)(uintptr_t)call->transaction_data.target.ptr;
    struct reply reply;
    command_run(commands, packed, (size_t)size, &reply);

    /* binder_loop's own buffer holds 240 bytes. It sends the answer after we return. */
    static uint32_t buffer[PARCEL_WORDS(REPLY_MAX_BYTES)];
    bio_init(answer, buffer, sizeof(buffer), 0);
    bio_put_uint32(answer, reply.failed);
    put_bytes(answer, reply.text, strlen(reply.text));
    return 0;
}

void service_loop(void)
{
    binder_loop(driver, answer_call);
}

/* Returns a handle to release, or 0. */
static uint32_t find(const char *name)
{
    if (strlen(name) > MAX_SERVICE_NAME)
        return 0;

    uint32_t buffer[MANAGER_PARCEL_WORDS];
    struct binder_io request, answer;
    begin_manager_request(&request, buffer);
    bio_put_string16_x(&request, name);
    if (binder_call(driver, &request, &answer, BINDER_SERVICE_MANAGER, SVC_MGR_CHECK_SERVICE) != 0)
        return 0;
    uint32_t handle = bio_get_ref(&answer);
    if (handle)
        binder_acquire(driver, handle);
    binder_done(driver, &request, &answer);
    return handle;
}

bool service_exists(const char *name)
{
    struct reply ignored;
    uint32_t handle = open_driver(&ignored) ? find(name) : 0;
    if (handle)
        binder_release(driver, handle);
    return handle != 0;
}

bool service_wait(const char *name, int seconds)
{
    for (int polls = 0; !service_exists(name); polls++) {
        if (!driver || polls >= seconds * POLLS_A_SECOND)
            return false;
        pause_between_polls();
    }
    return true;
}

bool service_call(const char *name, const char *const *words, struct reply *reply)
{
    char packed[COMMAND_MAX_BYTES];
    int size = command_pack(words, packed);
    if (size < 0)
        return reply_fail(reply, "the request is too long");
    if (!open_driver(reply))
        return false;
    uint32_t handle = find(name);
    if (!handle)
        return reply_fail(reply, "no service %s, or none that this domain may find", name);

    uint32_t buffer[PARCEL_WORDS(COMMAND_MAX_BYTES)];
    struct binder_io request, answer;
    bio_init(&request, buffer, sizeof(buffer), 0);
    put_bytes(&request, packed, (size_t)size);
    ssize_t length = -1;
    if (binder_call(driver, &request, &answer, handle, RUN_COMMAND) == 0) {
        reply->failed = bio_get_uint32(&answer) != 0;
        length = get_bytes(&answer, reply->text, sizeof(reply->text) - 1);
        binder_done(driver, &request, &answer);
    }
    binder_release(driver, handle);
    if (length < 0)
        return reply_fail(reply, "the call to %s failed", name);
    reply->text[length] = '\0';
    return !reply->failed;
}

/* Returns false past the last service: servicemanager then sends a status in place of a name. */
static bool name_of_service(uint32_t index, char name[MAX_SERVICE_NAME + 1])
{
    uint32_t buffer[MANAGER_PARCEL_WORDS];
    struct binder_io request, answer;
    begin_manager_request(&request, buffer);
    bio_put_uint32(&request, index);
    bio_put_uint32(&request, DUMPSYS_PRIORITY_DEFAULT);
    if (binder_call(driver, &request, &answer, BINDER_SERVICE_MANAGER, SVC_MGR_LIST_SERVICES) != 0)
        return false;

    size_t length;
    const uint16_t *wide = bio_get_string16(&answer, &length);
    bool found = wide && length > 0 && length <= MAX_SERVICE_NAME;
    if (found) {
        for (size_t at = 0; at < length; at++)
            name[at] = (char)wide[at];
        name[length] = '\0';
    }
    binder_done(driver, &request, &answer);
    return found;
}

bool service_list(struct reply *reply)
{
    *reply = (struct reply){0};
    if (!open_driver(reply))
        return false;
    if (!manager_answers())
        return reply_fail(reply, "servicemanager does not answer");

    char name[MAX_SERVICE_NAME + 1];
    for (uint32_t index = 0; name_of_service(index, name); index++)
        reply_line(reply, "%s", name);
    return !reply->failed;
}
