import re

import minrisk as mr
import numpy as np
import pytest
from languages import assert_language
from minrisk.constraints import tagging
from minrisk.constraints._tagging import read_tagging

# Each scheme's prefixes, and what a span of type t looks like. In IOB1, B only parts two spans.
SPANS = {
    "BIO": ("BI", "Bt(It)*"),
    "IOB1": ("BI", "(It)+(Bt(It)*)*"),
    "IOE2": ("IE", "(It)*Et"),
    "BIOES": ("BIES", "St|Bt(It)*Et"),
    "BILOU": ("BILU", "Ut|Bt(It)*Lt"),
    "BMES": ("BMES", "St|Bt(Mt)*Et"),
}


def well_formed(scheme, labels):
    span = SPANS[scheme][1]
    whole = re.compile(f"(O|{span.replace('t', 'x')}|{span.replace('t', 'y')})*")
    texts = [label.replace("-", "") for label in labels]
    return lambda sequence: bool(whole.fullmatch("".join(texts[label] for label in sequence)))


@pytest.mark.parametrize("outside", [[], ["O"]])
@pytest.mark.parametrize("scheme", SPANS)
def test_each_scheme_in_any_order(scheme, outside):
    labels = [f"{prefix}-{name}" for prefix in SPANS[scheme][0] for name in "xy"] + outside
    np.random.default_rng(0).shuffle(labels)
    automaton = tagging(labels, scheme)
    assert_language(automaton, well_formed(scheme, labels), 4 if len(labels) > 5 else 5)
    assert automaton.labels == tuple(labels)
    assert tagging(labels, scheme.lower()) == automaton
    assert read_tagging(labels).scheme == ("BIO" if scheme == "IOB1" else scheme)


@pytest.mark.parametrize("scheme", SPANS)
def test_inference_refuses_exactly_the_label_sets_with_an_unusable_label(scheme):
    prefixes = SPANS[scheme][0]
    for chosen in range(1, 2 ** len(prefixes)):
        some = [prefix for bit, prefix in enumerate(prefixes) if chosen >> bit & 1]
        labels = [f"{prefix}-x" for prefix in prefixes] + [f"{prefix}-y" for prefix in some]
        assert_language(tagging(labels, scheme), well_formed(scheme, labels), 3)
        inferred = tagging(labels, "BIO" if scheme == "IOB1" else scheme)
        if (inferred.table >= 0).any(axis=0).all():
            assert tagging(labels) == inferred
        else:
            with pytest.raises(mr.InputError, match=r"-y'\] could never occur.*scheme="):
                tagging(labels)


@pytest.mark.parametrize(
    "labels",
    [
        ["o", "b-x", "i-x", "b-y", "i-y"],
        ["O", "B-Per", "i-PER", "b-loc", "I-Loc"],
        ["O", "B-WORK-OF-ART", "I-WORK-OF-ART", "B-WORK-OF", "I-WORK-OF"],
        ["O", "B", "I", "B-O", "I-O"],
        ["O", "B_x", "I_x", "B-x y", "I-x y"],
        ["O", "B-x", "I-x", "B-X", "I-X"],
    ],
)
def test_spelling_does_not_matter(labels):
    plain = tagging(["O", "B-x", "I-x", "B-y", "I-y"], "IOB2")
    np.testing.assert_array_equal(tagging(labels).table, plain.table)


def test_roles_and_types():
    tags = read_tagging({0: "u-Work-Of-Art", 1: "o", 2: "B", 3: "L", 4: "I"})
    assert tags.scheme == "BILOU"
    assert tags.roles == ("S", "O", "B", "E", "I")
    assert tags.types == ("Work-Of-Art", None, "", "", "")
    assert read_tagging(["B-x", "M-X", "E-x"]).types == ("x", "x", "x")


@pytest.mark.parametrize(
    ("labels", "scheme", "message"),
    [
        (["O", "I-PER", "B-LOC", "I-LOC"], None, r"\['I-PER'\] could never occur.*IOB1"),
        (["O", "B", "I", "S"], "BIO", r"labels\[3\] is 'S', but BIO has only the prefixes B, I"),
        (["B", "M", "E", "U"], None, "no one scheme"),
        (["O", "PER"], None, r"labels\[1\] is 'PER', which is not a tag"),
        (["O", "BPER"], None, "not a tag"),
        (["O-x", "B-x"], None, "not a tag"),
        (["O", "B-"], None, "not a tag"),
        (["O", 1], None, "not a tag"),
        (["O", "o"], None, "the same tag as 'O'"),
        (3, None, "pass the tags' names"),
        (["O"], "BIOS", "scheme is 'BIOS'; use one of"),
        (["O"], ["BIO"], "scheme is"),
    ],
)
def test_bad_labels(labels, scheme, message):
    with pytest.raises(mr.InputError, match=message):
        tagging(labels, scheme)
