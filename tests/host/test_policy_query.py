"""The query layer, on a policy small enough to know every answer."""

import subprocess

import pytest

from handset.host.errors import HandsetError
from handset.policy.neverallows import violations
from handset.selinux.query import Policy, PortRange, Rule

SOURCE = """\
class process
class file
class dir
sid kernel
sid security
sid unlabeled
sid fs
sid file
sid file_labels
sid init
sid any_socket
sid port
common files { read write create }
class process { transition dyntransition signal }
class file inherits files { entrypoint }
class dir inherits files
attribute domain;
type init_t, domain;
type web_t, domain;
type shell_t, domain;
type web_exec_t;
type page_t alias html_t;
type log_t;
type secret_t;
type port_t;
type http_port_t;
permissive shell_t;
bool uploads false;
allow domain page_t:file read;
allow init_t { web_t shell_t }:process transition;
allow web_t init_t:process signal;
dontaudit web_t secret_t:file read;
if (uploads) { allow web_t page_t:file write; }
type_transition init_t web_exec_t:process web_t;
type_transition web_t page_t:file log_t "access.log";
#line 7 "never.te"
neverallow domain
    secret_t:file write;
role system_r;
role shell_r;
role system_r types { init_t web_t };
role shell_r types shell_t;
user system_u roles { system_r shell_r };
constrain process signal (t1 == t2);
sid kernel system_u:system_r:init_t
sid port system_u:object_r:port_t
fs_use_trans tmpfs system_u:object_r:log_t;
genfscon proc / system_u:object_r:page_t
genfscon proc /sys system_u:object_r:secret_t
portcon tcp 80 system_u:object_r:http_port_t
""".replace(
    "sid port system_u",
    "".join(
        f"sid {name} system_u:object_r:secret_t\n"
        for name in ["security", "unlabeled", "fs", "file", "file_labels", "init", "any_socket"]
    )
    + "sid port system_u",
)


def compiled(folder, source):
    (folder / "policy.conf").write_text(source)
    subprocess.run(["checkpolicy", "-o", "policy", "policy.conf"], cwd=folder, check=True)
    return folder


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return compiled(tmp_path_factory.mktemp("policy"), SOURCE)


@pytest.fixture
def policy(folder):
    return Policy(folder / "policy")


def test_symbols(policy):
    assert policy.attributes["domain"] == {"init_t", "web_t", "shell_t"}
    assert policy.attributes_of("web_t") == {"domain"}
    assert policy.primary("system_u:object_r:html_t") == "page_t"
    assert policy.classes["file"] == {"read", "write", "create", "entrypoint"}
    assert policy.permissive == {"shell_t"}
    assert policy.context("shell_t") == "system_u:shell_r:shell_t"
    assert policy.context("page_t") == "system_u:object_r:page_t"


@pytest.mark.parametrize(
    "context", ["system_u:shell_r:web_t", "system_u:system_r:domain", "web_t", "", "a:b:c:s0"]
)
def test_invalid_contexts(policy, context):
    assert not policy.is_valid(context)
    assert policy.is_valid("system_u:system_r:web_t")


def test_a_decision_says_what_is_denied_and_why(policy):
    assert policy.decide("web_t", "html_t", "file", "read")
    assert policy.decide("web_t", "page_t", "file", "read write").denied == {"write"}
    assert policy.decide("web_t", "secret_t", "file", "read write").silenced == {"read"}
    assert policy.decide("web_t", "log_t", "file", "read").reason == "rule"
    assert policy.decide("web_t", "init_t", "process", "signal").reason == "constraint"
    assert policy.decide("init_t", "shell_t", "process", "transition").reason == "role"
    assert not policy.decide("web_t", "page_t", "socket", "read")
    with pytest.raises(HandsetError, match="nobody_t is not a type"):
        policy.decide("nobody_t", "page_t", "file", "read")


def test_transitions(policy):
    assert policy.transition("init_t", "web_exec_t", "process") == "system_u:system_r:web_t"
    assert policy.transition("web_t", "page_t", "file") == "system_u:object_r:page_t"
    assert policy.transition("web_t", "page_t", "file", "access.log") == "system_u:object_r:log_t"


def test_labels(policy):
    assert policy.genfs("proc", "/sys/kernel") == "system_u:object_r:secret_t"
    assert policy.genfs("vfat") is None
    assert policy.file_systems.fs_use == {"tmpfs": "system_u:object_r:log_t"}
    assert policy.port("tcp", 80) == "system_u:object_r:http_port_t"
    assert policy.port("udp", 80) == "system_u:object_r:port_t"
    assert policy.ports == [PortRange("tcp", 80, 80, "http_port_t")]


def test_booleans_are_tried_and_put_back(policy):
    assert policy.booleans_granting("web_t", "page_t", "file", "write") == {"uploads": True}
    assert policy.booleans_granting("web_t", "log_t", "file", "write") == {}
    assert not policy.decide("web_t", "page_t", "file", "write")


def test_rules_and_access(policy):
    assert policy.rules("web_t", "page_t") == [
        Rule("domain", "page_t", "file", frozenset({"read"})),
        Rule("web_t", "page_t", "file", frozenset({"write"}), ("uploads",), enabled=False),
    ]
    assert policy.access("web_t") == {("page_t", "file"): {"read"}}


def test_two_policies_answer_apart(policy, tmp_path):
    other = Policy(compiled(tmp_path, SOURCE.replace("uploads false", "uploads true")) / "policy")
    assert other.decide("web_t", "page_t", "file", "write")
    assert not policy.decide("web_t", "page_t", "file", "write")


def test_neverallow(folder):
    harmless = Rule("web_t", "log_t", "file", frozenset({"write"}))
    forbidden = Rule("web_t", "secret_t", "file", frozenset({"read", "write"}))
    assert violations(folder / "policy.conf", [harmless]) == []
    [found] = violations(folder / "policy.conf", [harmless, forbidden])
    assert (str(found.location.path), found.location.line) == ("never.te", 8)
    assert found.statement == "neverallow domain secret_t:file write;"
    assert str(found.rule) == "allow web_t secret_t:file write;"


def test_a_file_that_is_no_policy(folder):
    with pytest.raises(HandsetError, match="not a binary SELinux policy"):
        Policy(folder / "policy.conf")
