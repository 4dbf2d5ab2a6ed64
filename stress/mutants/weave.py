"""Build all the mutants into one extension, behind a switch. A build for each takes minutes."""

from __future__ import annotations

import json
import os
import re
import shutil
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

from tree_sitter import Node

from .listing import Mutant, list_mutants, parse

LIBRARY = """#![allow(warnings, unconditional_panic, arithmetic_overflow)]
{text}
#[unsafe(no_mangle)] pub static mut MUTANT: usize = usize::MAX / 2;
#[unsafe(no_mangle)] pub static mut REACHED: [u8; {count}] = [0; {count}];
#[inline(always)] pub fn site(first: usize) -> usize {{
    unsafe {{ REACHED[first] = 1; MUTANT.wrapping_sub(first) }}
}}
"""


def build(tree: Path, files: list[str]) -> list[Mutant]:
    """Rewrites and builds `tree`. The mutants that it leaves out have their outcome already."""
    sources = {file: (tree / file).read_bytes() for file in files}
    mutants = list_mutants(tree, sources)
    sites: dict[object, int] = {}
    for number, mutant in enumerate(mutants):
        mutant.number = number
        mutant.site = sites.setdefault((mutant.file, mutant.start, mutant.genre), number)
    library = tree / "rust/core/src/lib.rs"
    library.write_text(LIBRARY.format(text=library.read_text(), count=len(mutants)))
    # With one vector level, the build and the tests take a third of the time.
    dispatch = tree / "rust/core/src/simd/native.rs"
    text = dispatch.read_text().replace("job.run::<$baseline>()", "unreachable!()")
    dispatch.write_text(text.replace("job.run::<$avx512>()", "unreachable!()"))
    while True:
        for file, source in sources.items():
            own = [mutant for mutant in mutants if mutant.file == file and not mutant.outcome]
            (tree / file).write_text(_weave(source, own))
        if not _drop_errors(tree, mutants):
            break
    settings = {"CARGO_PROFILE_RELEASE_OPT_LEVEL": "1", "PYO3_BUILD_EXTENSION_MODULE": "1"}
    settings |= {"PYO3_PYTHON": sys.executable, "CARGO_TARGET_DIR": "target"}
    command = ["cargo", "build", "--release", "--workspace", "--quiet"]
    subprocess.run(command, cwd=tree, env=os.environ | settings, check=True)
    shutil.copy(tree / "target/release/lib_core.so", tree / "python/minrisk/_core.abi3.so")
    return mutants


def _weave(source: bytes, mutants: list[Mutant]) -> str:
    root, sites = parse(source), defaultdict(lambda: defaultdict(list))
    for mutant in mutants:
        if node := _switched_node(root.descendant_for_byte_range(mutant.start, mutant.end), mutant):
            sites[node.id][mutant.site].append(mutant)
        else:
            mutant.outcome = "unswitchable"

    def render(node: Node) -> str:
        parts, text, at = [render(child) for child in node.children], "", node.start_byte
        for child, part in zip(node.children, parts, strict=True):
            text, at = text + source[at : child.start_byte].decode() + part, child.end_byte
        text += source[at : node.end_byte].decode()
        for site, group in sites.get(node.id, {}).items():
            text = f"/*<{site}*/{_switch(group, text, parts)}/*>*/"
        return text

    return render(root)


def _switched_node(node: Node, mutant: Mutant) -> Node | None:
    around = {}
    while node:
        around.setdefault(node.type, node)
        node = node.parent
    inner, parent = next(iter(around.values())), next(iter(around.values())).parent
    if around.keys() & {"const_item", "const_block", "static_item"} or parent.type == "let_chain":
        return None
    if mutant.genre == "FnValue":
        return around["function_item"].child_by_field_name("body")
    nodes = {"BinaryOperator": parent, "UnaryOperator": parent, "Method": parent.parent}
    return (nodes | {"Constant": inner}).get(mutant.genre)


def _switch(group: list[Mutant], text: str, parts: list[str]) -> str:
    """`text`, which is made of `parts`, or whichever of its mutants is switched on."""
    genre, site = group[0].genre, f"crate::site({group[0].site})"

    def choice(form: str, old: str) -> str:
        arms = [
            f"{mutant.number - mutant.site} => {form.replace('@', mutant.new)}, /*{mutant.number}*/"
            for mutant in group
        ]
        return "\n".join([f"match {site} {{", *arms, f"_ => {form.replace('@', old)} }}"])

    if genre == "FnValue":
        return "{" + choice("return @", text) + "}"
    if genre == "Constant":
        return f"({choice('@', text)})"
    if genre == "UnaryOperator":
        return f"(match {parts[1]} {{ v_ => {choice('@v_', parts[0])} }})"
    if genre == "Method":
        (left, _, old), right, form = parts[0].rpartition("."), parts[1], "l_.@(r_)"
        left += ".to_owned()"  # A method borrows a `&mut`, which the match below would move.
    else:
        (left, old, right), form = (parts[0], parts[-2], parts[-1]), "l_ @ r_"
    if old in ("&&", "||"):
        stop = f"{site} {'==' if old == '&&' else '!='} 0"
        return f"(match {stop} {{ s_ => if ({left}) == s_ {{ s_ }} else {{ {right} }} }})"
    if old.endswith("=") and old not in ("==", "!=", "<=", ">="):
        return f"(match {right} {{ r_ => {choice(f'{left} @ r_', old)} }})"
    return f"(match ({left}, {right}) {{ (l_, r_) => {choice(form, old)} }})"


def _drop_errors(tree: Path, mutants: list[Mutant]) -> bool:
    """Gives an outcome to the mutants that do not compile, and tells whether there were any."""
    command = ["cargo", "check", "-p", "minrisk-core", "--message-format=json"]
    output = subprocess.run(command, cwd=tree, capture_output=True, text=True).stdout
    messages = [json.loads(line).get("message", {}) for line in output.splitlines()]
    errors = [message for message in messages if message.get("level") == "error"]
    unviable, unswitchable = set(), set()
    for span in (span for error in errors for span in error["spans"] if span["is_primary"]):
        while span["expansion"]:
            span = span["expansion"]["span"]
        text = (tree / span["file_name"]).read_bytes()
        if arm := re.search(rb"/\*(\d+)\*/$", text.split(b"\n")[span["line_start"] - 1]):
            unviable.add(int(arm[1]))
            continue
        open_sites = []
        for site in re.findall(rb"/\*(?:<(\d+)|>)\*/", text[: span["byte_start"]]):
            open_sites = [*open_sites, int(site)] if site else open_sites[:-1]
        unswitchable.update(open_sites[-1:])
    for mutant in mutants:
        # An unviable mutant can be the cause of errors around it.
        if mutant.number in unviable or (not unviable and mutant.site in unswitchable):
            mutant.outcome = mutant.outcome or ("unviable" if unviable else "unswitchable")
    return bool(unviable or unswitchable)
