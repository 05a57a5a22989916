#include "core.h"

#include "command.h"

#include <elf.h>
#include <link.h>
#include <signal.h>
#include <string.h>
#include <sys/procfs.h>

#ifdef __arm__
static const char *const register_names[] = {"r0", "r1",  "r2", "r3", "r4", "r5", "r6", "r7",  "r8",
                                             "r9", "r10", "fp", "ip", "sp", "lr", "pc", "cpsr"};
enum {
    LINK_REGISTER = 14,
    PROGRAM_COUNTER = 15
};
#elif defined(__aarch64__)
static const char *const register_names[] = {
    "x0",  "x1",  "x2",  "x3",  "x4",  "x5",  "x6",  "x7",  "x8",  "x9",    "x10", "x11",
    "x12", "x13", "x14", "x15", "x16", "x17", "x18", "x19", "x20", "x21",   "x22", "x23",
    "x24", "x25", "x26", "x27", "x28", "x29", "lr",  "sp",  "pc",  "pstate"};
enum {
    LINK_REGISTER = 30,
    PROGRAM_COUNTER = 32
};
#else
#error "name this architecture's registers, in the order of its elf_gregset_t"
#endif

/* The kernel's NT_PRSTATUS. musl's struct elf_prstatus has the same layout under other names. */
struct thread_status {
    int signal_info[3];
    short signal;
    unsigned long pending, held;
    int tid, parent, group, session;
    long times[8];
    elf_gregset_t registers;
};

/* The kernel's NT_PRPSINFO, less its first fields, whose sizes vary by architecture. */
struct process_info_tail {
    int pid, parent, group, session;
    char name[16];
    char command_line[80];
};

struct note {
    const unsigned char *data;
    size_t size;
};

ssize_t core_read_notes(FILE *core, unsigned char *notes, size_t capacity)
{
    struct {
        ElfW(Ehdr) file;
        ElfW(Phdr) first_segment;
    } head;
    if (fread(&head, sizeof(head), 1, core) != 1 || head.file.e_type != ET_CORE ||
        head.first_segment.p_type != PT_NOTE)
        return -1;

    for (size_t at = sizeof(head); at < head.first_segment.p_offset; at++) {
        if (getc(core) == EOF)
            return -1;
    }
    size_t size = head.first_segment.p_filesz < capacity ? head.first_segment.p_filesz : capacity;
    return fread(notes, 1, size, core) == size ? (ssize_t)size : -1;
}

static size_t padded(size_t size)
{
    return (size + 3) & ~(size_t)3;
}

/* The first note of a type is that of the thread that crashed. An absent one has size 0. */
static struct note find_note(const unsigned char *notes, size_t size, unsigned type)
{
    ElfW(Nhdr) header;
    for (size_t at = 0; at + sizeof(header) <= size;) {
        memcpy(&header, notes + at, sizeof(header));
        if (header.n_namesz > size || header.n_descsz > size)
            break;
        size_t start = at + sizeof(header) + padded(header.n_namesz);
        if (start + header.n_descsz > size)
            break;
        if (header.n_type == type)
            return (struct note){notes + start, header.n_descsz};
        at = start + padded(header.n_descsz);
    }
    return (struct note){notes, 0};
}

/* NT_FILE is a count and a page size, then a range for each mapping, then their paths. */
static void print_location(const char *label, unsigned long address, struct note files, FILE *out)
{
    struct {
        unsigned long count, page_size;
    } table;
    struct {
        unsigned long start, end, first_page;
    } range;
    if (files.size < sizeof(table))
        return;
    memcpy(&table, files.data, sizeof(table));
    if (table.count > (files.size - sizeof(table)) / sizeof(range))
        return;

    size_t path_at = sizeof(table) + table.count * sizeof(range);
    for (unsigned long index = 0; index < table.count && path_at < files.size; index++) {
        const char *path = (const char *)files.data + path_at;
        size_t length = strnlen(path, files.size - path_at);
        memcpy(&range, files.data + sizeof(table) + index * sizeof(range), sizeof(range));
        if (address >= range.start && address < range.end) {
            char printable[256];
            snprintf(printable, sizeof(printable), "%.*s", (int)length, path);
            make_printable(printable);
            fprintf(out, "%s: %s+0x%lx\n", label, printable,
                    address - range.start + range.first_page * table.page_size);
            return;
        }
        path_at += length + 1;
    }
}

static void print_signal(const siginfo_t *signal, FILE *out)
{
    fprintf(out, "signal: %d (%s), code %d", signal->si_signo, strsignal(signal->si_signo),
            signal->si_code);
    if (signal->si_code > 0)
        fprintf(out, ", fault address 0x%08lx\n", (unsigned long)signal->si_addr);
    else
        fprintf(out, ", sent by pid %d\n", (int)signal->si_pid);
}

static void print_registers(const unsigned long *registers, FILE *out)
{
    size_t count = sizeof(register_names) / sizeof(register_names[0]);
    fputs("registers:", out);
    for (size_t index = 0; index < count; index++)
        fprintf(out, "%s%6s %0*lx", index % 4 ? "" : "\n", register_names[index],
                2 * (int)sizeof(*registers), registers[index]);
    fputc('\n', out);
}

bool core_describe(const unsigned char *notes, size_t size, FILE *out)
{
    struct thread_status thread;
    struct process_info_tail process;
    siginfo_t signal;
    struct note thread_note = find_note(notes, size, NT_PRSTATUS);
    struct note process_note = find_note(notes, size, NT_PRPSINFO);
    struct note signal_note = find_note(notes, size, NT_SIGINFO);
    if (thread_note.size < sizeof(thread) || process_note.size < sizeof(process) ||
        signal_note.size < sizeof(signal))
        return false;
    memcpy(&thread, thread_note.data, sizeof(thread));
    memcpy(&process, process_note.data + process_note.size - sizeof(process), sizeof(process));
    memcpy(&signal, signal_note.data, sizeof(signal));

    /* The process chose these two itself. The kernel pads the command line with blanks. */
    process.name[sizeof(process.name) - 1] = '\0';
    char *end =
        process.command_line + strnlen(process.command_line, sizeof(process.command_line) - 1);
    while (end > process.command_line && end[-1] == ' ')
        end--;
    *end = '\0';
    make_printable(process.name);
    make_printable(process.command_line);

    fprintf(out, "process: %s, pid %d, thread %d\n", process.name, process.pid, thread.tid);
    fprintf(out, "command: %s\n", process.command_line);
    print_signal(&signal, out);
    struct note files = find_note(notes, size, NT_FILE);
    print_location("pc", thread.registers[PROGRAM_COUNTER], files, out);
    print_location("lr", thread.registers[LINK_REGISTER], files, out);
    print_registers(thread.registers, out);
    return true;
}
