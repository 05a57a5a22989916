"""Debian's dropbear, ngircd and irssi go from no policy to enforcing, and stay apart."""

import shutil

from handset.host import paths
from support import products
from support.devices import TestDevice
from support.guest import assert_denied, assert_no_denials, booted, domains, output, wait_until
from support.learning import add_reader, learn_cleanly, reads

EXAMPLES = paths.PRODUCT / "device/examples"


def without_policy(tmp_path, name):
    device = TestDevice(tmp_path / name, EXAMPLES / name)
    shutil.rmtree(device.folder / "sepolicy")
    return device


def label(device, path):
    return products.blueprint(device).policy.labels.type_of(path)


def test_dropbear(tmp_path):
    device = without_policy(tmp_path, "dropbear")
    device.write("data/www/index.html", "lighttpd's page")
    lines = learn_cleanly(device, "dropbear", "ssh-demo")
    assert "allownet -protocol tcp -port 22 server;" in lines
    assert any(line.startswith("allowpriv login;") for line in lines)

    # What follows boots the policy that the example ships.
    shutil.copytree(EXAMPLES / "dropbear/sepolicy", device.folder / "sepolicy", dirs_exist_ok=True)
    add_reader(device, "own", "dropbear_t", "guest", "/data/home/guest/.ssh/authorized_keys")
    add_reader(device, "other", "dropbear_t", "root", "/data/www/index.html")
    with booted(device) as guest:
        wait_until(guest, "netstat -ltn | grep -q :22")
        said = output(guest, "ssh-demo")
        assert "uid=3000(guest)" in said
        assert "context=system_u:shell_r:shell_t" in said
        assert "/dev/pts/" in said
        assert reads(guest, "own")
        assert_no_denials(guest)
        assert not reads(guest, "other")
        assert_denied(guest, "dropbear_t", label(device, "/data/www/index.html"), "file", "read")


def test_irssi_talks_to_ngircd(tmp_path):
    device = without_policy(tmp_path, "irc")
    server = learn_cleanly(device, "ngircd", "irc-say", "hello")
    client = learn_cleanly(device, "irssi", "irc-demo")
    assert "allownet -protocol tcp -port 6667 server;" in server
    assert "allownet -protocol tcp -port 6667 client;" in client

    shutil.copytree(EXAMPLES / "irc/sepolicy", device.folder / "sepolicy", dirs_exist_ok=True)
    # Each reader is the file's owner, so only SELinux can refuse.
    files = {"ngircd": ("irc", "/run/ngircd/ngircd.pid"), "irssi": ("chat", "/data/irssi/config")}
    for reader in files:
        for owner, (user, path) in files.items():
            add_reader(device, f"{reader}-{owner}", f"{reader}_t", user, path)
    with booted(device) as guest:
        assert "hello bob" in output(guest, "irc-demo")
        assert {"ngircd_t", "irssi_t"} <= domains(guest).keys()
        assert reads(guest, "ngircd-ngircd")
        assert reads(guest, "irssi-irssi")
        assert_no_denials(guest)
        for reader, owner in (("ngircd", "irssi"), ("irssi", "ngircd")):
            assert not reads(guest, f"{reader}-{owner}")
            assert_denied(guest, f"{reader}_t", label(device, files[owner][1]), "file", "read")
