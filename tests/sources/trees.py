"""Small source trees and git repositories, written in the current folder."""

import subprocess
from pathlib import Path
from textwrap import dedent

from opledger.frameworks.sources import read_source


def write(name, content):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(
        content if isinstance(content, bytes) else dedent(content).lstrip("\n").encode()
    )
    return path


def read(name, content, **options):
    return read_source(write(name, content), **options)


def changes(source, op):
    return [[str(change) for change in step.changes] for step in source.snapshot.histories[op]]


def git(*arguments):
    settings = ["user.name=tester", "user.email=tester@example.com", "commit.gpgsign=false"]
    command = ["git", *(part for each in settings for part in ("-c", each)), *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def commit(files, tag=None):
    if not Path(".git").exists():
        git("init", "-q", "-b", "main")
    for name, content in files.items():
        write(name, content)
    git("add", "-A")
    git("commit", "-q", "--allow-empty", "-m", "Change")
    if tag:
        git("tag", tag)
    return git("rev-parse", "HEAD")


def registration(op, calls='.NewInput("In", "why")'):
    return f'REGISTER_OP_VERSION({op})\n  .AddCheckpoint("note", OpVersionDesc(){calls});\n'


def operator_file(attrs="", actions=None, op="blur"):
    steps = f"{{checkpoint: note, action: [{actions}]}}" if actions else ""
    return f"- op: {op}\n  signature:\n    attrs: [{attrs}]\n  version: [{steps}]\n"
