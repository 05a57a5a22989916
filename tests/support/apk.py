"""App archives for tests, well-formed and not."""

import io
import stat
import warnings
import zipfile

PACKAGE = "org.example.app"


def archive(*extra, package=PACKAGE, code=b"code", method=zipfile.ZIP_DEFLATED):
    """A valid archive, followed by entries given as (name, content) or (name, content, mode)."""
    entries = [("manifest", f"package={package}\n"), ("app.so", code), *extra]
    return raw_archive(entries, method)


def raw_archive(entries, method=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as out, warnings.catch_warnings(action="ignore"):
        for name, content, *mode in entries:
            info = zipfile.ZipInfo(name)
            info.external_attr = (mode[0] if mode else stat.S_IFREG | 0o644) << 16
            out.writestr(info, content, method)
    return buffer.getvalue()


def bad_archives():
    """name -> (bytes, a part of the refusal)"""
    outside = "not a plain path inside the app"
    stored = archive(("data", b"payload"), method=zipfile.ZIP_STORED)
    return {
        "empty": (b"", "not a zip archive"),
        "truncated": (archive()[:-30], "not a zip archive"),
        "parent": (archive(("../escaped", b"x")), outside),
        "nested-parent": (archive(("lib/../../escaped", b"x")), outside),
        "absolute": (archive(("/escaped", b"x")), outside),
        "backslash": (archive(("..\\escaped", b"x")), outside),
        "symlink": (archive(("link", "/data", stat.S_IFLNK | 0o777)), "a link or special file"),
        "device": (archive(("node", b"", stat.S_IFCHR | 0o666)), "a link or special file"),
        "nul": (archive(("a?b", b"x")).replace(b"a?b", b"a\0b"), "holds a NUL"),
        "long-name": (archive(("n" * 200, b"x")), "too long"),
        "duplicate": (archive(("app.so", b"other")), "File exists"),
        "below-a-file": (archive(("app.so/x", b"x")), "Not a directory"),
        "checksum": (stored.replace(b"payload", b"PAYLOAD"), "'data': corrupt"),
        "bzip2": (archive(method=zipfile.ZIP_BZIP2), "neither stored nor deflated"),
        "bomb": (archive(("zeros", bytes(9 << 20))), "more than 8 MB"),
        "many": (archive(*((f"f{n}", b"") for n in range(300))), "more than 256 entries"),
        "no-manifest": (raw_archive([("app.so", b"x")]), "has no manifest"),
        "no-code": (raw_archive([("manifest", f"package={PACKAGE}")]), "has no app.so"),
        "bad-name": (archive(package="../../system"), "manifest:1: expected"),
    }
