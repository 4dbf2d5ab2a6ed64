import os
import random
import re

import minrisk as mr
import pytest
from languages import assert_language
from minrisk.constraints import one_of, pattern

ABC = ["a", "b", "c"]
# Raise it for a longer search.
ROUNDS = int(os.environ.get("MINRISK_FUZZ_ROUNDS", "1"))


def assert_matches_like_re(text, longest):
    expression = re.compile(text.replace(" ", ""))
    assert_language(
        pattern(ABC, text),
        lambda s: bool(expression.fullmatch("".join(ABC[label] for label in s))),
        longest,
    )


def random_pattern(rng, depth):
    def part():
        nested = depth and rng.random() < 0.4
        atom = f"({random_pattern(rng, depth - 1)})" if nested else rng.choice("aabbc.")
        repeats = ["*", "+", "?", "{2}", "{0}", "{2,}", "{,2}", "{1,3}", "{0,}"]
        return atom + rng.choice([""] * 9 + repeats)

    sizes = [rng.randrange(4) for _ in range(rng.choice([1, 1, 2]))]
    return "|".join(" ".join(part() for _ in range(size)) for size in sizes)


def test_random_patterns_match_like_re():
    rng = random.Random(0)
    for _ in range(200 * ROUNDS):
        assert_matches_like_re(random_pattern(rng, 1), 5)


def test_any_text_is_a_pattern_or_gets_an_error_with_a_place():
    rng = random.Random(1)
    pieces = [*"(()))||**+?..{},", "a ", "b ", "c ", " a", "{2}", "{1,2}", "{2,1}", "{,3}"] * 3
    pieces += ["\\", "\n", "\0", "x", "\N{SUPERSCRIPT TWO}", "\ud800", "9" * 30, "-", "[", "$"]
    outcomes = set()
    for _ in range(4000 * ROUNDS):
        text = "".join(rng.choices(pieces, k=rng.randrange(8)))
        try:
            pattern(ABC, text)
        except mr.InputError as error:
            place = int(re.search(r"at position (\d+)", str(error))[1])
            assert not text[place].isspace() and str(error).endswith("^")
            outcomes.add("refused")
        else:
            assert_matches_like_re(text.replace("\n", " "), 3)
            outcomes.add("compiled")
    assert outcomes == {"refused", "compiled"}


@pytest.mark.parametrize(
    "text",
    ["", "()", "|", "(a|)+", "(a*)*", "((a?){2} b){2,}", "a.b", "(a* | b+)? c", "a { 1, 2 }"],
)
def test_corner_cases_match_like_re(text):
    assert_matches_like_re(text, 6)


@pytest.mark.parametrize(
    ("name", "written"),
    [(name, name) for name in ["B-WORK-OF-ART", "PRP$", ",", "[CLS]", "名詞", r"S\NP", "B-to.city"]]
    + [("C++", r"C\+\+"), ("New York", r"New\ York"), (".", r"\."), ("(", r"\("), ("\\", r"\\")],
)
def test_names_with_unusual_characters(name, written):
    labels = ["x", name]
    assert pattern(labels, f"x({written}){{2}}|{written} x") == one_of(labels, [[0, 1, 1], [1, 0]])


def test_a_lone_dot_is_any_label_even_if_one_has_that_name():
    assert pattern(["x", "."], ".") == one_of(["x", "."], [[0], [1]])


def test_numbers_are_names_if_there_are_any_and_otherwise_indices():
    assert pattern(12, "11 0") == one_of(12, [[11, 0]])
    assert pattern([3, 2, 1], "1").table.tolist() == [[-1, -1, 1], [-1, -1, -1]]
    with pytest.raises(mr.InputError, match="use an index from 0 to 11"):
        pattern(12, "12")
    with pytest.raises(mr.InputError, match="the same as text"):
        pattern([1, "1"], "1")


@pytest.mark.parametrize(
    ("marked", "message"),
    [
        ("a ^(b (c)", "unclosed"),
        ("a b^)", "unmatched"),
        ("a^}", "unmatched"),
        ("^* a", "nothing to repeat"),
        ("(a|^+)", "nothing to repeat"),
        ("a+^?", "repeats a repeat"),
        ("a^{2", "malformed count"),
        ("a^{2 3}", "malformed count"),
        ("a^{,}", "malformed count"),
        ("a^{-1}", "malformed count"),
        ("a^{3,2}", "minimum above"),
        ("a^{2000000000}", "limit of 1,000,000"),
        ("a^{1," + "9" * 5000 + "}", "limit of 1,000,000"),
        ("a\n\t^B", "is 'B', which is not a label; did you mean 'b'"),
        ("a.^d.b", "is 'd', which is not a label"),
        ("a " * 100 + "^ab" + " c" * 100, "is 'ab', which is not a label"),
        ("(" * 100 + "^" + "(" * 4900 + ")" * 5000, "nests more than 100 deep"),
    ],
    ids=lambda value: value[:20],
)
def test_errors_point_at_the_place(marked, message):
    place, text = marked.index("^"), marked.replace("^", "")
    with pytest.raises(mr.InputError, match=message) as caught:
        pattern(ABC, text)
    first, shown, caret = str(caught.value).split("\n")
    assert f"at position {place}" in first
    assert shown[caret.index("^") :].startswith(text[place : place + 10])
    assert len(shown) < 100


def test_hints_for_names_that_hold_operators():
    with pytest.raises(mr.InputError, match="put a backslash"):
        pattern(["C++", "Rust"], "Rust C++")
    with pytest.raises(mr.InputError, match=r"did you mean 'B-to\.city'"):
        pattern(["O", "B-to.city"], "O B-to.citty")
    with pytest.raises(mr.InputError, match="pass a string"):
        pattern(ABC, ["a"])


def test_the_deepest_nesting():
    assert pattern(ABC, "(" * 100 + "a" + ")*" * 100) == pattern(ABC, "a*")
