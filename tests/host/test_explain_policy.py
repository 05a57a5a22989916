"""`handset policy show`, `handset policy graph`, and what `check --kernel stock` lists."""

import re
from xml.etree import ElementTree

import pytest

from handset.explain import show, transitions
from handset.explain.label_index import LabelIndex
from handset.explain.transitions import Step
from handset.model.labels import Scope, is_below
from support import products
from support.devices import handset_cli


@pytest.fixture(scope="module")
def index():
    return LabelIndex(products.blueprint(kernel="tuned"))


def table(text):
    """label -> the text of its rows"""
    rows = re.findall(r"^  (\S.*?)  +(\S.*(?:\n {5,}.*)*)", text, re.MULTILINE)
    return {label: " ".join(items.split()) for label, items in rows}


def test_show_speaks_in_paths_and_ports(index):
    rows = table(show.show(index, "lighttpd_t"))
    assert rows["entered from"] == "init_t by running /system/bin/lighttpd"
    assert re.findall(r"/data\S*", rows["read"]) == ["/data/www/**"]
    assert rows["append to"] == "/data/log/lighttpd/*"
    assert "write" not in rows
    assert "/system/bin/lighttpd" in rows["execute"]
    assert (rows["listen on"], rows["capabilities"]) == ("tcp 80", "net_bind_service")


def test_show_on_stock_tells_the_merged_truth():
    rows = table(show.show(LabelIndex(products.blueprint(kernel="stock")), "lighttpd_t"))
    assert rows["append to"] == "/data/**"


def test_spans_agree_with_the_policy_on_every_file_of_the_image(index):
    def covers(place, path):
        if place.scope is Scope.CHILDREN:
            return path.rpartition("/")[0] == place.path
        return is_below(path, place.path) if place.scope is Scope.TREE else path == place.path

    entries = index.blueprint.tree.entries
    files = {
        p: index.labels.file_contexts.type_of(p) for p, e in entries.items() if e.kind == "file"
    }
    files = {
        path: name
        for path, name in files.items()
        if name and index.labels.takes_file_contexts(path)
    }
    for domain in sorted(index.policy.expand("domain")):
        for permission in ("read", "write", "execute"):
            allowed = {
                t for t in index.policy.types if index.policy.decide(domain, t, "file", permission)
            }
            spans = index.spans("file", allowed.__contains__)
            for path, name in files.items():
                listed = any(
                    covers(span.place, path) and not any(covers(e, path) for e in span.exceptions)
                    for span in spans
                )
                assert listed == (name in allowed), (domain, permission, path)


def test_a_domain_is_found_by_its_service_or_suggested(index):
    assert show.find_domain(index, "dbus") == show.find_domain(index, "dbusd") == "dbusd_t"
    result = handset_cli("policy", "show", "lightpd_t")
    assert (result.returncode, b"did you mean lighttpd_t?" in result.stderr) == (1, True)
    assert handset_cli("policy", "show").returncode == 2


def test_transitions(index):
    steps = transitions.steps(index)
    assert Step("kernel_t", "init_early_t", "dynamic") in steps
    assert Step("init_t", "adbd_t", "automatic", ("/sbin/adbd",)) in steps
    assert Step("adbd_t", "shell_t", "automatic", ("/sbin/sh",)) in steps
    assert [step.source for step in steps if step.target == "init_t"] == ["init_early_t"]
    assert not [step for step in steps if step.source == "lighttpd_t"]


def test_graphviz_draws_them(tmp_path):
    assert handset_cli("policy", "graph", "-o", tmp_path / "g.svg").returncode == 0
    titles = {node.text for node in ElementTree.parse(tmp_path / "g.svg").iterfind(".//{*}title")}
    assert {"init_t->lighttpd_t", "adbd_t->shell_t"} <= titles


def test_stock_lists_what_each_daemon_gains():
    result = handset_cli("check", "--kernel", "stock")
    assert result.returncode == 0
    sections = {part.split()[0]: table(part) for part in result.stdout.decode().split("\n\n")}
    gains = {
        verb: text for verbs, text in sections["lighttpd_t"].items() for verb in verbs.split(", ")
    }
    assert gains["read"] == "/data/** (except /data/www/**)"
    assert "write" not in gains
    assert "logd_t" not in sections
    assert handset_cli("check", "--kernel", "tuned").stdout == b""
