#include "installd/archive.h"

#include "installd/tree.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <minizip/unzip.h>

#define MANIFEST "manifest"

enum {
    MAX_ENTRIES = 256,
    MAX_ENTRY_NAME = 128,
    MAX_UNPACKED_MB = 8,
    ZIP_STORED = 0,
    ZIP_FLAG_ENCRYPTED = 1,
    ZIP_UNIX_MODE_SHIFT = 16,
};

struct entry {
    char name[MAX_ENTRY_NAME + 1];
    bool is_directory;
    ZPOS64_T size;
};

/* Relative, with no empty, "." or ".." component. A directory's name ends in one slash. */
static bool stays_inside(const char *name)
{
    do {
        size_t length = strcspn(name, "/");
        if (length <= 2 && strspn(name, ".") >= length)
            return false;
        name += length + (name[length] == '/');
    } while (*name);
    return true;
}

static bool read_entry(unzFile zip, struct entry *entry, struct reply *reply)
{
    unz_file_info64 info;
    *entry = (struct entry){0};
    if (unzGetCurrentFileInfo64(zip, &info, entry->name, MAX_ENTRY_NAME, NULL, 0, NULL, 0) !=
        UNZ_OK)
        return reply_fail(reply, "the archive's directory is corrupt");

    const char *name = entry->name;
    mode_t kind = (info.external_fa >> ZIP_UNIX_MODE_SHIFT) & S_IFMT;
    if (strlen(name) != info.size_filename)
        return reply_fail(reply, "entry '%s': its name is too long or holds a NUL", name);
    if (!stays_inside(name) || strchr(name, '\\'))
        return reply_fail(reply, "entry '%s': not a plain path inside the app", name);
    if (kind != 0 && kind != S_IFREG && kind != S_IFDIR)
        return reply_fail(reply, "entry '%s': a link or special file", name);
    if (info.flag & ZIP_FLAG_ENCRYPTED)
        return reply_fail(reply, "entry '%s': encrypted", name);
    if (info.compression_method != ZIP_STORED && info.compression_method != Z_DEFLATED)
        return reply_fail(reply, "entry '%s': neither stored nor deflated", name);
    entry->is_directory = name[info.size_filename - 1] == '/';
    entry->size = info.uncompressed_size;
    return true;
}

static bool make_parents(int root, char *name)
{
    for (char *slash = strchr(name, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        bool made = mkdirat(root, name, 0755) == 0 || errno == EEXIST;
        *slash = '/';
        if (!made)
            return false;
    }
    return true;
}

/* minizip inflates no more than the size that the entry declares. */
static bool inflate_entry(unzFile zip, const struct entry *entry, FILE *file, struct reply *reply)
{
    if (unzOpenCurrentFile(zip) != UNZ_OK)
        return reply_fail(reply, "entry '%s': corrupt", entry->name);

    char block[16 * 1024];
    ZPOS64_T total = 0;
    int count;
    while ((count = unzReadCurrentFile(zip, block, sizeof(block))) > 0) {
        if (fwrite(block, 1, (size_t)count, file) != (size_t)count)
            return reply_fail(reply, "writing '%s': %s", entry->name, strerror(errno));
        total += (ZPOS64_T)count;
    }
    if (unzCloseCurrentFile(zip) != UNZ_OK || count < 0 || total != entry->size)
        return reply_fail(reply, "entry '%s': corrupt", entry->name);
    if (fflush(file) != 0 || fsync(fileno(file)) < 0)
        return reply_fail(reply, "writing '%s': %s", entry->name, strerror(errno));
    return true;
}

static bool extract_entry(unzFile zip, struct entry *entry, int root, struct reply *reply)
{
    if (!make_parents(root, entry->name))
        return reply_fail(reply, "entry '%s': %s", entry->name, strerror(errno));
    if (entry->is_directory)
        return true;

    /* O_EXCL also refuses a second entry of one name, which other readers might resolve the
     * other way. Modes are ours: an archive cannot ask for setuid. */
    int fd = openat(root, entry->name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    FILE *file = fd < 0 ? NULL : fdopen(fd, "w");
    if (!file) {
        reply_fail(reply, "entry '%s': %s", entry->name, strerror(errno));
        if (fd >= 0)
            close(fd);
        return false;
    }
    bool extracted = inflate_entry(zip, entry, file, reply);
    fclose(file);
    return extracted;
}

static bool extract_all(unzFile zip, int root, struct reply *reply)
{
    unz_global_info64 archive;
    if (unzGetGlobalInfo64(zip, &archive) != UNZ_OK || archive.number_entry > MAX_ENTRIES)
        return reply_fail(reply, "more than %d entries", MAX_ENTRIES);

    ZPOS64_T room = (ZPOS64_T)MAX_UNPACKED_MB << 20;
    for (ZPOS64_T index = 0; index < archive.number_entry; index++) {
        struct entry entry;
        if ((index == 0 ? unzGoToFirstFile(zip) : unzGoToNextFile(zip)) != UNZ_OK)
            return reply_fail(reply, "the archive's directory is corrupt");
        if (!read_entry(zip, &entry, reply))
            return false;
        if (entry.size > room)
            return reply_fail(reply, "more than %d MB when unpacked", MAX_UNPACKED_MB);
        room -= entry.size;
        if (!extract_entry(zip, &entry, root, reply))
            return false;
    }
    return true;
}

static bool read_manifest(int root, char name[PACKAGE_MAX_NAME + 1], struct reply *reply)
{
    struct stat code;
    if (fstatat(root, APP_CODE_FILE, &code, 0) < 0 || !S_ISREG(code.st_mode))
        return reply_fail(reply, "the archive has no " APP_CODE_FILE);
    int manifest = openat(root, MANIFEST, O_RDONLY | O_CLOEXEC);
    if (manifest < 0)
        return reply_fail(reply, "the archive has no " MANIFEST);

    static const char key[] = "package=";
    char line[128] = "";
    ssize_t size = read(manifest, line, sizeof(line) - 1);
    close(manifest);
    line[strcspn(line, "\r\n")] = '\0';
    const char *value = line + strlen(key);
    if (size < 0 || strncmp(line, key, strlen(key)) != 0 || !package_name_is_valid(value))
        return reply_fail(reply, MANIFEST ":1: expected a line like package=org.example.notes");
    memcpy(name, value, strlen(value) + 1);
    return true;
}

bool archive_unpack(const char *archive, const char *directory, char name[PACKAGE_MAX_NAME + 1],
                    struct reply *reply)
{
    struct stat status;
    if (stat(archive, &status) < 0)
        return reply_fail(reply, "%s: %s", archive, strerror(errno));
    unzFile zip = S_ISREG(status.st_mode) ? unzOpen64(archive) : NULL;
    if (!zip)
        return reply_fail(reply, "%s: not a zip archive", archive);

    int root = mkdir(directory, 0755) < 0 ? -1 : open(directory, O_DIRECTORY | O_CLOEXEC);
    bool unpacked = false;
    if (root < 0) {
        reply_fail(reply, "%s: %s", directory, strerror(errno));
    } else {
        unpacked = extract_all(zip, root, reply) && read_manifest(root, name, reply);
        close(root);
        if (!unpacked)
            remove_tree(directory);
    }
    unzClose(zip);
    return unpacked;
}
