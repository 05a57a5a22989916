/* Any bytes as a run of requests to the property service, from a client that may do anything and
 * from one that may do nothing. */
#include "../host/init/fake_os.h"
#include "core/requests.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

static void boot(struct init *init)
{
    static const char *const files[][2] = {
        {"/proc/cmdline", ""},
        {"/se-policy", ""},
        {"/default.prop", "ro.debuggable=1"},
        {"/property_contexts", "* u:r:any_prop_t\nctl.start$a u:r:a_prop_t exact"},
        {"/b", "service a /stubborn\nservice b /exit 1\non property:a=*\n start ${a}"},
        {"/init.rc", "on init\n loadpolicy /se-policy\n load_persist_props\n"
                     "on property:a=1\n restart a\nservice a /a ${a:-x}\n gentle_kill"},
    };
    fake_reset(NULL);
    for (size_t i = 0; i < COUNT_OF(files); i++)
        fake_add_file(files[i][0], files[i][1], strlen(files[i][1]));
    init_boot(init, "/init.rc");
    fake_run(init, 0, 100);
}

static void serve_all(struct init *init, const struct peer *peer, const char *bytes, size_t size)
{
    while (size > 0) {
        /* Two form feeds end a request. */
        const char *end = memmem(bytes, size, "\f\f", 2);
        size_t length = end ? (size_t)(end - bytes) : size;
        struct reply reply = {0};
        bool whole = request_serve(init, peer, bytes, length, &reply);
        assert(whole || length < REQUEST_MAX_BYTES);
        free(reply.text.bytes);
        fake_run(init, 1000, 50);
        length += end ? 2 : 0;
        bytes += length;
        size -= length;
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct init init = {0};
    boot(&init);
    size_t before = init.properties.bytes;
    serve_all(&init, &(struct peer){.context = "u:r:nobody_t"}, (const char *)data, size);
    assert(init.properties.bytes == before && !init.services.launches && init.shutdown.phase == UP);

    serve_all(&init, &(struct peer){.context = "any"}, (const char *)data, size);
    assert(equal(property_get(&init, "ro.debuggable"), "1"));
    init_free(&init);
    return 0;
}
