"""`handset build` into a folder whose images a guest may have written to."""

import pytest

from handset.target.qemu.exported import RECORD
from support.devices import handset_cli

MARK, OFFSET = b"written by the guest", 40 << 20
WRITABLE = ("userdata.img", "sdcard.img")


class Folder:
    def __init__(self, device, out):
        self.device, self.out = device, out
        self.kernel = out.with_name("kernel")
        self.kernel.write_text("no boot, so any file will do")

    def build(self, *words, status=0):
        options = ["--device", self.device.folder, "--kernel-image", self.kernel, "--out", self.out]
        done = handset_cli("build", *options, *words)
        assert done.returncode == status, done.stderr.decode()
        return done.stderr.decode()

    def write_to(self, name):
        with (self.out / name).open("r+b") as image:
            image.seek(OFFSET)
            image.write(MARK)

    def holds(self, name, text):
        with (self.out / name).open("rb") as image:
            return text in image.read(OFFSET + len(MARK))


@pytest.fixture
def folder(minimal, tmp_path):
    built = Folder(minimal, tmp_path / "out")
    assert "kept" not in built.build()
    return built


def test_only_an_image_that_was_written_to_is_kept_until_wiped(folder):
    folder.write_to("userdata.img")
    assert "userdata.img, which has been written to; --wipe-data resets it" in folder.build()

    for top in ("data", "sdcard"):
        folder.device.write(f"{top}/NEWFILE", "")
    said = folder.build()
    assert "userdata.img, which has been written to and lacks your changes to data/" in said
    assert folder.holds("userdata.img", MARK) and not folder.holds("userdata.img", b"NEWFILE")
    assert "sdcard.img" not in said and folder.holds("sdcard.img", b"NEWFILE")

    folder.write_to("sdcard.img")
    assert folder.build().count("handset: kept") == 2
    assert folder.holds("sdcard.img", MARK)

    assert "kept" not in folder.build("--wipe-data")
    for name in WRITABLE:
        assert folder.holds(name, b"NEWFILE") and not folder.holds(name, MARK)


def test_without_a_record_whatever_differs_is_kept(folder):
    (folder.out / RECORD).unlink()
    folder.write_to("userdata.img")
    said = folder.build()
    assert "userdata.img, which may have been written to" in said and "sdcard.img" not in said
    assert folder.holds("userdata.img", MARK)


def test_an_image_of_another_size_stops_the_build_before_it_writes(folder):
    (folder.out / "sdcard.img").write_bytes(MARK)
    folder.device.write("data/NEWFILE", "")
    assert "sdcard.img may hold data, and has the wrong size" in folder.build(status=1)
    assert folder.holds("sdcard.img", MARK) and not folder.holds("userdata.img", b"NEWFILE")
