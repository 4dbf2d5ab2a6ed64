"""The mutants of a file: cargo-mutants' own, and some of guards and margins that it lacks."""

from __future__ import annotations

import json
import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tree_sitter_rust
from tree_sitter import Language, Node, Parser

OPPOSITES = {b"less": "at_most", b"at_most": "less", b"min": "max", b"max": "min"}
MACROS = rb"\b(vectorized|for_kind|unrolled|with_(?:form|limbs|narrow|width))"

# Where it starts and ends, its genre, and the new text.
Change = tuple[int, int, str, str]


@dataclass
class Mutant:
    file: str
    start: int
    end: int
    genre: str
    new: str
    name: str
    # Its own number, and the one that it shares with the other changes of the same text.
    number: int = 0
    site: int = 0
    outcome: str = ""


def parse(source: bytes) -> Node:
    hidden = re.sub(rb"#\[inline\(always\)\]", lambda found: b" " * len(found[0]), source)
    return Parser(Language(tree_sitter_rust.language())).parse(_unmacro(hidden)).root_node


def list_mutants(tree: Path, sources: dict[str, bytes]) -> list[Mutant]:
    """Spoils these files in `tree`."""
    for file, source in sources.items():
        (tree / file).write_bytes(_unmacro(source))
    command = ["cargo", "mutants", "--list", "--json", "--workspace"]
    listed = subprocess.check_output(command + [f"--file={file}" for file in sources], cwd=tree)
    usual, mutants = json.loads(listed), []
    for file, source in sources.items():
        changes = [_usual_change(found, source) for found in usual if found["file"] == file]
        for start, end, genre, new in sorted([*changes, *_margin_changes(parse(source), source)]):
            line, column = source.count(b"\n", 0, start) + 1, start - source.rfind(b"\n", 0, start)
            old = "the body" if genre == "FnValue" else source[start:end].decode().split("\n")[0]
            name = f"{file}:{line}:{column}: {old} -> {new or 'nothing'}"
            mutants.append(Mutant(file, start, end, genre, new, name))
    return mutants


def _unmacro(source: bytes) -> bytes:
    """Makes calls of the macros that hold the kernels, since no parser looks inside a macro."""
    for syntax in (rb"(vectorized!\(\w+, )(move)", rb"(with_width!\(.*?, )(\[[\d ]+\],)"):
        source = re.sub(syntax, lambda found: found[1] + b" " * len(found[2]), source)
    source = re.sub(rb"(with_\w+!\(.*?) =>", rb"\1,  ", source)
    return re.sub(MACROS + rb"!\(", rb"\1 (", source)


def _usual_change(found: dict[str, Any], source: bytes) -> Change:
    lines = source.decode().splitlines(keepends=True)

    def offset(line: int, column: int) -> int:
        return len(("".join(lines[: line - 1]) + lines[line - 1][: column - 1]).encode())

    start, end = (offset(**found["span"][side]) for side in ("start", "end"))
    return start, end, found["genre"], found["replacement"]


def _margin_changes(node: Node, source: bytes) -> Iterator[Change]:
    text = node.text
    if node.type == "field_identifier" and text in OPPOSITES:
        arguments = node.parent.parent.child_by_field_name("arguments")
        if arguments and arguments.named_child_count == 1:
            yield *node.byte_range, "Method", OPPOSITES[text]
    # A named constant cannot change at run time, so its uses do.
    is_named = "identifier" in node.type and b"const %s: f64" % text.split(b"::")[-1] in source
    is_literal = node.type == "float_literal" and (b"e" in text or len(text) > 4)
    if is_named or is_literal:
        for factor in ("1e4", "1e-4"):
            yield *node.byte_range, "Constant", f"{text.decode()} * {factor}"
    elif node.type not in ("const_item", "mod_item"):
        for child in node.children:
            yield from _margin_changes(child, source)
