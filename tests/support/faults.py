"""A device with one of each fault that a boot survives, for `handset check` and for the guest."""

import struct
from dataclasses import dataclass, field
from textwrap import dedent

from support.products import BOARD, PLATFORM

SLEEP = "/system/bin/sleep 900"
SCRIPT = "#!/system/bin/sh\nsleep 900\n"


def domain(name):
    return f"context system_u:system_r:{name}_t"


@dataclass(frozen=True)
class Fault:
    """The line of `rc` that ends in `#!` gets `message`. A boot logs `logged`, or has `denial`."""

    name: str
    rc: str
    message: str
    hint: str = ""
    te: str = ""
    files: dict = field(default_factory=dict)
    severity: str = "error"
    logged: str = ""
    denial: str = ""  # source, target, class and permission


def elf_header(machine):
    return b"\x7fELF\x01\x01\x01".ljust(16, b"\0") + struct.pack("<HH", 2, machine).ljust(36, b"\0")


def edited_program(old, new):
    """A dynamically linked program with one of its names changed."""
    return (
        lambda: (PLATFORM.archive.package("dbus-bin").files / "usr/bin/dbus-send")
        .read_bytes()
        .replace(old, new)
    )


def dbus_library():
    return next(
        PLATFORM.archive.package("libdbus-1-3").files.rglob("libdbus-1.so.3.*")
    ).read_bytes()


def service_of(name, program, message, hint, content, logged="cannot execute"):
    """A sound service whose program is at fault."""
    return Fault(
        name,
        f"service {name} {program} #!\n    {domain(name)}\n    stdio_to_kmsg",
        message,
        hint,
        te=f"daemon_domain({name})",
        files={program[1:]: content} if content else {},
        logged=logged.replace("cannot execute", f"cannot execute {program}"),
    )


NAMES = [
    Fault("keyword", "on boot\n    mkdri /run/x #!", "unknown command 'mkdri'", "mkdir"),
    Fault("malformed", f"service m {SLEEP}\n    context m_t #!", "'m_t' is not a context"),
    Fault("swapped", "on boot\n    chcon system_u:object_r:tmp_t /tmp #!", "the path comes first"),
    Fault("duplicate", f"service lighttpd {SLEEP} #!", "already defined", "override"),
    Fault("cycle", "import /init.rc #!", "cycle"),
    Fault(
        "no_service",
        "on boot\n    start lightpd #!",
        "there is no service lightpd",
        "did you mean lighttpd?",
        logged="there is no service 'lightpd'",
    ),
    Fault(
        "user",
        f"service user {SLEEP}\n    {domain('sound')}\n    user www-date #!",
        "unknown user www-date",
        "did you mean www-data?",
        logged="unknown user 'www-date'",
    ),
    Fault(
        "group",
        "on boot\n    mkdir /run/g 0755 root shel #!",
        "unknown group shel",
        "did you mean shell?",
        logged="unknown group 'shel'",
    ),
    Fault(
        "type",
        f"service type {SLEEP}\n    {domain('lighthttpd')} #!",
        "unknown type lighthttpd_t",
        "did you mean lighttpd_t?",
        logged="the policy has no context system_u:system_r:lighthttpd_t",
    ),
    Fault(
        "role",
        f"service role {SLEEP}\n    context system_u:sytem_r:sound_t #!",
        "unknown role sytem_r",
        "did you mean system_r?",
        logged="the policy has no context system_u:sytem_r:sound_t",
    ),
    Fault(
        "selinux_user",
        f"service seuser {SLEEP}\n    context sysem_u:system_r:sound_t #!",
        "unknown SELinux user sysem_u",
        "did you mean system_u?",
        logged="the policy has no context sysem_u:system_r:sound_t",
    ),
    Fault(
        "level",
        f"service level {SLEEP}\n    {domain('sound')}:s0 #!",
        "the policy has no MLS",
        "write system_u:system_r:sound_t",
        logged="the policy has no context system_u:system_r:sound_t:s0",
    ),
    Fault(
        "event", "on bot #!\n    setprop a b", "nothing triggers bot", "boot", severity="warning"
    ),
    Fault(
        "class",
        f"service idle {SLEEP}\n    {domain('sound')}\n    class mian #!",
        "nothing starts the class mian",
        "did you mean main?",
        severity="warning",
    ),
]

DOMAINS = [
    Fault(
        "stays",
        f"service stays {SLEEP} #!",
        "would stay in init's domain",
        "daemon_domain(stays)",
        logged="service stays cannot start: it would stay in init's domain",
    ),
    Fault(
        "exec_stays",
        "on boot\n    exec -- /system/bin/true #!",
        "would stay in init's domain",
        "exec system_u:system_r:true_t",
        logged="label /system/bin/true for a transition",
    ),
    Fault(
        "unauthorised",
        f"service roleless {SLEEP}\n    {domain('roleless')} #!",
        "role system_r is not authorised for roleless_t",
        "role system_r types roleless_t;",
        te="type roleless_t, domain;",
        logged="the policy has no context system_u:system_r:roleless_t",
    ),
    Fault(
        "transition",
        f"service closed {SLEEP}\n    {domain('closed')} #!",
        "service closed cannot enter closed_t",
        "allow init_t closed_t:process transition;",
        te="type closed_t, domain;\nrole system_r types closed_t;",
        denial="init_t closed_t process transition",
    ),
    Fault(
        "entrypoint",
        """
        on post-fs
            chcon /sbin/door system_u:object_r:door_file_t
        service door /sbin/door #!
        """,
        "service door cannot enter door_t",
        "allow door_t door_file_t:file entrypoint;",
        te="""
        daemon_domain(door)
        type door_file_t, file_type, exec_type;
        type_transition init_t door_file_t:process door_t;
        """,
        files={"root/sbin/door": SCRIPT},
        denial="door_t door_file_t file entrypoint",
    ),
    Fault(
        "nosuid",
        f"""
        on post-fs
            copy /system/bin/mksh /tmp/nosuid
            chmod 0755 /tmp/nosuid
        service nosuid /tmp/nosuid #!
            {domain("nosuid")}
        """,
        "nosuid there forbids a change of domain",
        "00-boot.rc",
        te="daemon_domain(nosuid)\nallow init_t nosuid_exec_t:file { create write };",
        logged="op=security_bounded_transition",
    ),
    Fault(
        "noexec",
        f"""
        on post-fs
            write /run/noexec "#!/system/bin/sh"
            chmod 0755 /run/noexec
        service noexec /run/noexec #!
            {domain("noexec")}
        """,
        "/run, which is mounted noexec",
        "00-boot.rc",
        te="daemon_domain(noexec)\nallow init_t noexec_exec_t:file { create write };",
        logged="cannot execute /run/noexec: Permission denied",
    ),
    Fault(
        "socket",
        f"""
        service deaf /system/bin/sleep 900
            {domain("deaf")}
            socket deaf stream 0660 #!
        """,
        "service deaf cannot use its socket deaf",
        "allow deaf_t self:unix_stream_socket { accept listen read write };",
        te="daemon_domain(deaf)",
        denial="deaf_t deaf_t unix_stream_socket read",
    ),
    Fault(
        "socket_label",
        f"""
        service mislabelled {SLEEP}
            {domain("sound")}
            socket odd dgram 0660 root root system_u:object_r:odd_socket_t #!
        """,
        "init cannot make the socket odd",
        "allow init_t odd_socket_t:unix_dgram_socket { bind create };",
        te="type odd_socket_t;",
        denial="init_t odd_socket_t unix_dgram_socket create",
    ),
    Fault(
        "capability",
        f"""
        service jailer /system/bin/chroot /system /bin/true
            {domain("jailer")}
            capabilities SYS_CHROOT #!
        """,
        "service jailer cannot use its capabilities",
        "allow jailer_t self:capability sys_chroot;",
        te="daemon_domain(jailer)",
        denial="jailer_t jailer_t capability sys_chroot",
    ),
    Fault(
        "setprop",
        f"service setter /system/bin/setprop net.state up #!\n    {domain('setter')}",
        "setter_t cannot set net.state",
        "net.state system_u:object_r:setter_prop_t",
        te="daemon_domain(setter)\nsets_property(setter_t, debug_prop_t)",
        denial="setter_t default_prop_t property_service set",
    ),
    Fault(
        "file",
        f"service reader {SLEEP}\n    {domain('reader')}\n    file /default.prop r #!",
        "init cannot hand /default.prop to service reader",
        "allow reader_t rootfs_t:file read;",
        te="daemon_domain(reader)",
        denial="reader_t rootfs_t file read",
    ),
    Fault(
        "code",
        f"service loader /system/bin/loader\n    {domain('loader')} #!",
        "service loader cannot load its code",
        "allow loader_t private_lib_t:file { execute map open read };",
        te="daemon_domain(loader)\ntype private_lib_t, file_type;",
        files={
            "system/bin/loader": edited_program(b"libdbus-1.so.3", b"libdbus-1.so.8"),
            "system/lib/libdbus-1.so.8": dbus_library,
            "sepolicy/code.fc": "/system/lib/libdbus-1.so.8 system_u:object_r:private_lib_t\n",
        },
        denial="loader_t private_lib_t file read",
    ),
]

PROGRAMS = [
    service_of(
        "absent", "/system/bin/lightpd", "is not in the image", "lighttpd?", None, "cannot find"
    ),
    service_of("plain", "/system/bin/plain.txt", "is not executable", "chmod +x", SCRIPT),
    service_of(
        "foreign",
        "/system/bin/foreign",
        "built for x86-64",
        BOARD.architecture.triplet,
        elf_header(62),
    ),
    service_of("crlf", "/system/bin/crlf", "carriage return", "LF", SCRIPT.replace("\n", "\r\n")),
    service_of("bare", "/system/bin/bare", "neither a program nor a script", "#!", "sleep 900\n"),
    service_of(
        "perl", "/system/bin/perl.pl", "/usr/bin/perl, the interpreter", "", "#!/usr/bin/perl"
    ),
    service_of(
        "linker",
        "/system/bin/linker",
        "ld-other-armhf.so.3, the dynamic linker",
        "statically",
        edited_program(b"/lib/ld-linux-armhf", b"/lib/ld-other-armhf"),
    ),
    service_of(
        "library",
        "/system/bin/library",
        "libdbus-1.so.9, which /system/bin/library needs, is not in the image",
        "the image has libdbus-1.so.3",
        edited_program(b"libdbus-1.so.3", b"libdbus-1.so.9"),
        "libdbus-1.so.9",
    ),
]

LABELS = [
    Fault(
        "early_chcon",
        "on early-init\n    chcon /init system_u:object_r:init_exec_t #!",
        "chcon comes before any policy is loaded",
        "move it after the loadpolicy at",
        logged="chcon: no policy is loaded yet",
    ),
    Fault(
        "early_restorecon",
        "on early-init\n    restorecon /sbin #!",
        "restorecon comes before any policy is loaded",
        logged="restorecon: no policy is loaded yet",
    ),
    Fault(
        "early_start",
        "on early-init\n    start lighttpd #!",
        "the start of service lighttpd comes before any policy is loaded",
        logged="start: no policy is loaded",
    ),
    Fault(
        "chcon_system",
        "on boot\n    chcon /system/bin/dbus-send system_u:object_r:sound_exec_t #!",
        "/system is squashfs, which cannot hold labels",
        "`context`",
        logged="the file system of /system/bin/dbus-send cannot hold labels",
    ),
    Fault(
        "chcon_data",
        "on boot\n    chcon /data/local system_u:object_r:shell_data_t #!",
        "/data is jffs2, which cannot hold labels",
        "file_contexts: /data/local system_u:object_r:shell_data_t",
        logged="the file system of /data/local cannot hold labels",
    ),
    Fault(
        "relabelto",
        "on boot\n    chcon /dev/zero system_u:object_r:stray_t #!",
        "init_t relabelto on stray_t:chr_file",
        "allow init_t stray_t:chr_file relabelto;",
        te="type stray_t;\nallow stray_t tmpfs_t:filesystem associate;",
        denial="init_t stray_t chr_file relabelto",
    ),
    Fault(
        "relabelfrom",
        """
        on boot
            mkdir /run/stuck
            chcon /run/stuck system_u:object_r:stuck_t
            chcon /run/stuck system_u:object_r:run_t #!
        """,
        "init_t relabelfrom on stuck_t:dir",
        "allow init_t stuck_t:dir relabelfrom;",
        te="""
        type stuck_t;
        allow stuck_t tmpfs_t:filesystem associate;
        allow init_t stuck_t:dir relabelto;
        """,
        denial="init_t stuck_t dir relabelfrom",
    ),
    Fault(
        "associate",
        "on boot\n    chcon /ueventd.rc system_u:object_r:alien_t #!",
        "alien_t associate on rootfs_t:filesystem",
        "type alien_t, file_type;",
        te="type alien_t;\nallow init_t alien_t:file relabelto;",
        denial="alien_t rootfs_t filesystem associate",
    ),
    Fault(
        "unlabelled_mount",
        "on boot\n    mkdir /run/ram\n    mount ramfs none /run/ram #!",
        "the policy cannot label ramfs",
        "genfscon ramfs /",
        denial="init_t unlabeled_t filesystem mount",
    ),
    Fault(
        "mount_context",
        """
        on boot
            mkdir /run/own
            mount tmpfs none /run/own context=system_u:object_r:own_fs_t #!
        """,
        "init cannot mount /run/own",
        "allow init_t own_fs_t:filesystem",
        te="type own_fs_t;",
        denial="init_t own_fs_t filesystem relabelto",
    ),
    Fault(
        "setcon",
        "on property:sys.boot_completed=1\n    setcon system_u:system_r:init_early_t #!",
        "init cannot enter init_early_t",
        "the policy forbids this on purpose",
        denial="init_t init_t process setcurrent",
    ),
    Fault(
        "setsebool",
        "on boot\n    setsebool loud 1 #!",
        "init cannot set loud",
        "bool loud true;",
        te="bool loud false;",
        denial="init_t security_t security setbool",
    ),
    Fault(
        "setenforce",
        "on boot\n    setenforce 0 #!",
        "init cannot leave enforcing mode",
        "--permissive",
        denial="init_t security_t security setenforce",
    ),
    Fault(
        "second_policy",
        "on boot\n    loadpolicy /se-policy #!",
        "init cannot load a second policy",
        "on purpose",
        logged="/init.rc:{line}: loadpolicy: ",
    ),
    Fault(
        "restorecon",
        "on boot\n    restorecon /proc/version #!",
        "/proc is proc, which cannot hold labels",
        logged="cannot label /proc/version",
    ),
    Fault(
        "pathlabels",
        "on boot\n    mkdir /run/paths\n    mount tmpfs none /run/paths pathlabels=paths #!",
        "the kernel refuses pathlabels= on tmpfs",
        "jffs2, squashfs, ubifs",
        logged="cannot mount none (tmpfs) on /run/paths",
    ),
]

FAULTS = NAMES + DOMAINS + PROGRAMS + LABELS


def plant(device, faults=FAULTS):
    """Returns the line of init.rc at which each fault is, by name."""
    device.write("sepolicy/sound.te", "daemon_domain(sound)\n")
    device.append("init.rc", f"service sound {SLEEP}\n    {domain('sound')}\n")
    for fault in faults:
        rc = dedent(fault.rc).strip().replace(" #!", f" # fault {fault.name}") + "\n"
        device.append("init.rc", rc)
        if fault.te:
            device.write(f"sepolicy/{fault.name}.te", dedent(fault.te) + "\n")
        for name, content in fault.files.items():
            data = content() if callable(content) else content
            device.write(name, data, executable=not name.endswith(".txt"))
    lines = (device.folder / "init.rc").read_text().split("\n")
    return {line.split()[-1]: n for n, line in enumerate(lines, 1) if " # fault " in line}
