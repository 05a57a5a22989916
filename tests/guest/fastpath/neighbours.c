/*
 * SELinux beside other code: a module that has the hooks which the grant table skips, and an
 * overlay on a mount with path labels. Reports the errno of each step.
 */
#include <errno.h>
#include <fcntl.h>
#include <sys/klog.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include "machine.h"

enum {
    VETOED_UID = 4242, /* see veto.patch */
    READ_LOG = 3,
};

static void step(const char *name, int result)
{
    report("%s %d\n", name, result < 0 ? errno : 0);
}

/* Each call depends on one of the hooks alone. */
static void use(int fd)
{
    struct stat status;
    char byte;

    step("inode_permission", access("/tmp/file", F_OK));
    step("inode_follow_link", access("/tmp/link", F_OK));
    step("inode_getattr", fstat(fd, &status));
    step("file_permission", pread(fd, &byte, 1, 0));
    step("mmap_file", mmap(NULL, 1, PROT_READ, MAP_SHARED, fd, 0) == MAP_FAILED ? -1 : 0);
}

int main(void)
{
    static char log[1 << 17];

    machine_start();
    load_policy(0);
    must(mkdir("/tmp", 0777) | mount("tmpfs", "/tmp", "tmpfs", 0, "mode=755"), "/tmp");
    must(mknod("/tmp/other", S_IFREG | 0666, 0) | symlink("other", "/tmp/link"), "link");
    int fd = must(open("/tmp/file", O_RDWR | O_CREAT, 0666), "file");

    /* The first round fills the table. The owner is no part of a label, so it stays filled. */
    use(fd);
    must(fchown(fd, VETOED_UID, 0) | lchown("/tmp/link", VETOED_UID, 0), "chown");
    use(fd);

    mount_flash();
    must(mkdir("/overlay", 0777) | mkdir("/tmp/a", 0777) | mkdir("/tmp/b", 0777), "mkdir");
    step("overlay", mount("overlay", "/overlay", "overlay", 0, "lowerdir=/tmp/a:/flash"));
    step("overlay", mount("overlay", "/overlay", "overlay", 0, "lowerdir=/tmp/a:/tmp/b"));

    must(klogctl(READ_LOG, log, sizeof(log) - 1), "reading the log");
    report("%s", log);
    machine_stop();
}
