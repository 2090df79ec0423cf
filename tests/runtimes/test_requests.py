import json
import sys

import pytest

from opledger import InvalidInput
from opledger.runtimes.launcher import ScriptExit
from opledger.runtimes.requests import Runner

SCRIPT = """
import json, os, sys, time
damaged = False
for line in sys.stdin:
    id = json.loads(line)["id"]
    if id == "crash" or (id == "victim" and damaged):
        os.abort()
    if id == "hang":
        time.sleep(600)
    if id == "exit":
        sys.exit("no licence")
    damaged |= id == "damage"
    print("loading...\\n[1]")
    print(json.dumps({"id": id, "pid": os.getpid()}), flush=FLUSH)
"""


def ask(*ids, time_limit=30, flush=True):
    runner = Runner([sys.executable, "-Sc", SCRIPT.replace("FLUSH", str(flush))], time_limit)
    answers = list(runner.answers({id: json.dumps({"id": id}) for id in ids}))
    assert [id for id, _ in answers] == list(ids)
    return dict(answers)


def ended(answers):
    return {id: a.failure for id, a in answers.items() if isinstance(a, ScriptExit)}


def test_one_process_answers_many_requests_whatever_else_it_prints():
    assert len({answer["pid"] for answer in ask("a", "b", "c").values()}) == 1


@pytest.mark.parametrize("flush", [True, False])
def test_a_crash_costs_only_its_own_request(flush):
    answers = ask("a", "crash", "b", "exit", "c", flush=flush)
    assert ended(answers) == {"crash": "it crashed with signal 6", "exit": "no licence"}


def test_a_hang_costs_only_its_own_request():
    assert ended(ask("a", "hang", "b", time_limit=1)) == {"hang": "it took more than 1 seconds"}


def test_a_request_is_not_blamed_for_the_damage_of_an_earlier_one():
    assert ended(ask("damage", "victim", "a")) == {}


def test_a_missing_program_is_named():
    with pytest.raises(InvalidInput, match="cannot run no-such-runner"):
        list(Runner(["no-such-runner"]).answers({"a": "{}"}))
