"""`handset new --minimal`: init, the log and a console, and nothing of the phone."""

import re

import pexpect
import pytest

from handset.selinux.query import Policy
from support import products
from support.devices import TIMEOUT, handset_cli

PHONE = re.compile(
    "adb|app_|binder|contacts|dbus|debuggerd|installd|lighttpd|mountd|servicemanager"
    "|system_server|tombstone|www|zygote"
)
ANDROID_PAPERS_BYTES = 17_400


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    made = tmp_path_factory.mktemp("minimal") / "device"
    assert handset_cli("new", made, "--minimal").returncode == 0
    return made


def names_in(blueprint):
    """Of its files, and all that its policy, context files and accounts name."""
    policy, tree = Policy(blueprint.policy.binary), blueprint.tree
    texts = [tree.find(path).read().decode() for path in ("/passwd", "/group")]
    texts += [file.read_text() for file in blueprint.policy.context_files.values()]
    strings = re.findall(r"\w{3,}", blueprint.policy.binary.read_bytes().decode("latin-1"))
    return {*tree.entries, *policy.types, *strings, *" ".join(texts).split()}


@pytest.mark.parametrize("variant", ["userdebug", "user"])
def test_it_has_nothing_of_the_phone_and_no_agent(folder, variant):
    product = products.product(folder, variant=variant)
    assert product.diagnostics() == []
    names = names_in(product.blueprint)
    assert [name for name in names if PHONE.search(name) or "agent" in name] == []
    assert {service.name for service in product.blueprint.script.services} == {"logd", "console"}
    assert not product.kernel_config.has("ANDROID_BINDER_IPC")


def test_the_user_build_is_within_the_android_papers_size_and_boots(folder, tmp_path):
    built = handset_cli("build", "--device", folder, "--variant", "user", "--out", tmp_path)
    assert built.returncode == 0, built.stderr
    assert (tmp_path / "se-policy").stat().st_size <= ANDROID_PAPERS_BYTES
    with pexpect.spawn(str(tmp_path / "run-qemu.sh"), timeout=TIMEOUT, encoding="utf-8") as guest:
        guest.expect(r"\$ ")
        guest.sendline("getenforce; id -Z; logcat | grep -c 'avc:'")
        guest.expect(r"Enforcing\s+system_u:shell_r:shell_t\s+0\s")


def test_run_adds_the_agent_to_a_user_build(folder):
    done = handset_cli("run", "--device", folder, "--variant", "user", "--", "id", "-Z")
    assert (done.returncode, done.stdout) == (0, b"system_u:shell_r:shell_t\n")
    assert b"denial" not in done.stderr
