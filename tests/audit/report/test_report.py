import json
import os
import re
import shutil
import subprocess
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote

import pytest

from opledger import EventFilter, Ledger, OpVersionDesc, Provenance, Rule, audit
from opledger.audit import report
from opledger.audit.report.registry import Registry
from opledger.ledger import journal_of
from tests.ledger.samples import RELEASES, attr, signature, snapshot

MARKUP = "\"'></script></style><img src=x onerror=alert(1)>{{7*7}}&amp;"

# It reports on the page from outside, since the page's policy allows no script but its own.
HARNESS = """<iframe src="report.html?q=strides" width="1200" height="800"></iframe><pre></pre>
<script>onload = () => {
  const page = frames[0].document, box = page.querySelector("#search"), found = {};
  const shown = (query) => [...page.querySelectorAll(query)].filter((e) => e.checkVisibility());
  const look = () => ({
    operators: shown(".op .name").map((name) => name.textContent),
    timelines: shown(".op dl").map((list) => list.innerText).join(""),
    status: page.querySelector("#found").textContent,
  });
  found.linked = look();
  for (const words of ["CEIL pool", "old", "onerror", "no such thing", ""]) {
    box.value = words;
    box.dispatchEvent(new Event("input"));
    found[words] = look();
  }
  const left = (e) => Math.round(e.getBoundingClientRect().left);
  const acme = page.querySelector("#registry-2");
  found.labels = [...acme.querySelectorAll(".labels .cells span")].map(left);
  found.cells = [...acme.querySelector(".op").querySelectorAll("i")].map(left);
  found.loaded = page.images.length + frames[0].performance.getEntriesByType("resource").length;
  document.querySelector("pre").textContent = encodeURIComponent(JSON.stringify(found));
};</script>"""


def page_of(ledger, **filters):
    audit.export(ledger, "report.html", format="html", only=EventFilter(**filters))
    return Path("report.html").read_text("utf-8")


def registry_of(ledger, name, **filters):
    return Registry(journal_of(ledger), name, ledger.head().size, EventFilter(**filters))


def test_the_picture_tells_declared_from_undeclared_dropped_and_removed(sample):
    sample.import_release(
        "acme@2.1", snapshot({"pool": [("x", RELEASES["acme@2.0"].histories["pool"][0].changes)]})
    )
    sample.import_release("acme@3.0", snapshot({}, signature("old"), signature("new")))
    acme = registry_of(sample, "acme")
    assert [column.label for column in acme.columns] == ["1.9", "1.10", "2.0", "2.1", "3.0"]
    assert {op: acme.row(op).cells for op in ("pool", "crop", "old", "new")} == {
        "pool": ["held", "declared", "undeclared rule", "unseen", "dropped"],
        "crop": ["declared", "dropped", "dropped", "unseen", "removed"],
        "old": ["held", "removed", "", "", "added"],
        "new": ["", "", "", "", "added"],
    }
    assert (acme.overview.changed, acme.overview.unchanged) == (["pool", "crop"], ["new", "old"])


def test_the_page_agrees_with_the_history_command_on_what_is_undeclared(catalog):
    paddle = registry_of(catalog, "paddle")
    for op in ("pool2d", "leaky_relu", "assign_value", "roi_align", "adam"):
        shown = {
            (f"paddle@{paddle.columns[step.column].label}", change)
            for step in paddle.row(op).steps
            for _, change in step.changes
        }
        assert shown == {(seen.since, seen.change) for seen in catalog.timeline(op).observed}
        assert shown


def test_the_page_states_the_root_and_what_is_not_released(sample):
    page = page_of(sample)
    assert sample.head().root.hex() in page
    assert "not released" in page and "Extremes." in page


def test_a_filter_keeps_other_events_text_off_the_page(sample):
    sample.operator("resize").add_checkpoint("By Bob.")
    page = page_of(sample, actor="bob")
    assert 'declared v3</b> <span class="text">By Bob.' in page and "Filtered" in page
    assert not re.search("Extremes|Choose the|Wider|strides", page)
    page = page_of(sample, op="crop")
    assert "Take a box." in page and "pool" not in page.partition("<script>")[0]


def test_a_long_log_lists_its_newest_events_and_says_so(sample, lines, monkeypatch):
    monkeypatch.setattr(report, "LISTED_EVENTS", 3)
    page = page_of(sample)
    assert page.count('class="event"') == 3 and f"The newest 3 of {len(lines)}" in page


@pytest.mark.filterwarnings("ignore::opledger.OpledgerWarning")
def test_a_timeline_says_who_and_when_and_what_was_retracted(ledger):
    ledger.register("pool").add_checkpoint("", OpVersionDesc().new_input("X"))
    ledger.release("local@1.0")
    ledger.retract(2, "Oops.")
    time = next(ledger.events(EventFilter(first=2))).time
    timelines, _, events = page_of(ledger).partition('<section id="events">')
    assert f"#2 by tester, {time[:10]} {time[11:16]} UTC" in timelines
    assert "retracted by #5" in timelines
    assert events.count("retracted by #5") == 2


def test_an_empty_ledger_has_a_page(ledger):
    assert "There are none." in page_of(ledger)


def write_text_everywhere(path, text):
    with Ledger.open(path, create=True, actor=text) as ledger:
        changes = OpVersionDesc().new_attr(text, text, text)
        ledger.register(text).add_checkpoint(f"{text}\u202e", changes)
        for number, type in enumerate((text, "bool")):
            shape = signature(
                text, attr(text, "bool").model_copy(update={"type": type}), dialect=text
            )
            ledger.record_signature(shape.model_copy(update={"provenance": Provenance(file=text)}))
            ledger.release(f"local@{number}")
        ledger.add_rule(
            Rule(name=text, ops={text: text}, effect="fails", summary=text, since=text, engine=text)
        )
        return page_of(ledger, actor=text)


def test_no_text_changes_the_pages_structure():
    def parse(page):
        parser, tags, texts = HTMLParser(), [], []
        parser.handle_starttag = lambda tag, attrs: tags.append((tag, [name for name, _ in attrs]))
        parser.handle_data = texts.append
        parser.feed(page)
        return tags, "".join(texts)

    tags, text = parse(write_text_everywhere("marked.db", MARKUP))
    plain_tags, plain_text = parse(write_text_everywhere("plain.db", "PLAIN"))
    assert tags == plain_tags
    assert text.count("{{7*7}}&amp;") == plain_text.count("PLAIN") > 20
    assert "\u202e" not in text


@pytest.fixture
def chromium():
    found = shutil.which("chromium") or shutil.which("chromium-browser")
    if not found:
        required = os.environ.get("OPLEDGER_REQUIRE_SERVICES") == "1"
        (pytest.fail if required else pytest.skip)("needs Chromium, which is not on PATH")
    return found


def test_the_search_box_and_the_picture_work_in_a_browser(sample, chromium, tmp_path):
    sample.operator("resize").add_checkpoint(MARKUP)
    page_of(sample)
    Path("harness.html").write_text(HARNESS, "utf-8")
    options = (
        "--headless --no-sandbox --disable-gpu --disable-background-networking --no-first-run"
        " --disable-component-update --allow-file-access-from-files --dump-dom"
    )
    dom = subprocess.run(
        [
            chromium, *options.split(), "--host-resolver-rules=MAP * ~NOTFOUND",
            f"--user-data-dir={tmp_path / 'profile'}", (tmp_path / "harness.html").as_uri(),
        ],
        capture_output=True, check=True, timeout=120,
    ).stdout.decode()  # fmt: skip
    found = json.loads(unquote(re.search("<pre>(.*?)</pre>", dom)[1]))
    assert found["linked"]["operators"] == found["CEIL pool"]["operators"] == ["pool"]
    assert (
        "undeclared attribute strides: int32[] = [1] -> int64[] = [1]"
        in found["linked"]["timelines"]
    )
    assert re.search(r"#\d+ by \w+, \d{4}-\d\d-\d\d \d\d:\d\d UTC", found["linked"]["timelines"])
    assert found["old"]["operators"] == ["old"]
    assert MARKUP in found["onerror"]["timelines"] and found["loaded"] == 0
    assert found["no such thing"] == {
        "operators": [],
        "timelines": "",
        "status": "0 operators, 0 events",
    }
    assert found[""] == {"operators": ["resize", "crop", "pool"], "timelines": "", "status": ""}
    assert found["labels"] == found["cells"] and len(set(found["cells"])) == 3
