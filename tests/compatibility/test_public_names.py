"""Released names and signatures stay, and nothing else looks public."""

import pytest
from common import public_names
from common.public_names import breaks, is_integration


@pytest.mark.parametrize(
    "module", [own for own in public_names.listed_modules() if not is_integration(own)]
)
def test_a_module_agrees_with_the_listing(module):
    assert list(public_names.problems(module)) == []


@pytest.mark.parametrize(
    "module", [own for own in public_names.public_modules() if ".reference" in own]
)
def test_the_reference_leaks_no_name(module):
    """Its names and signatures are held to those of its twin."""
    assert list(public_names.leaks(module)) == []


@pytest.mark.parametrize(
    ("new", "is_compatible"),
    [
        ("(a, b=1, *, c, d='x')", True),
        ("(a, b=1, *, d='x', e=None, c)", True),
        ("(a, b=1, e=2, *, c, d='x', **options)", True),
        ("(a, b=1, *, c)", False),
        ("(a, z=1, *, c, d='x')", False),
        ("(a, e=2, b=1, *, c, d='x')", False),
        ("(a, *, b=1, c, d='x')", False),
        ("(a, /, b=1, *, c, d='x')", False),
        ("(a, b=2, *, c, d='x')", False),
        ("(a, b, *, c, d='x')", False),
        ("(a, b=1, *, c, d='x', e)", False),
        ("", False),
    ],
)
def test_only_a_new_optional_parameter_is_compatible(new, is_compatible):
    assert (breaks("(a, b=1, *, c, d='x')", new) is None) is is_compatible


def test_each_kind_of_change_is_noticed(monkeypatch):
    from minrisk import losses

    monkeypatch.setattr(losses, "__all__", [*set(losses.__all__) - {"binary"}, "extra"])
    monkeypatch.setattr(losses, "extra", 1, raising=False)
    monkeypatch.setattr(losses, "hierarchy", lambda parents, *, backoff=True: None)
    monkeypatch.delattr(losses.Loss, "labels")
    found = "\n".join(public_names.problems("minrisk.losses"))
    for problem in (
        "binary is gone",
        "binary looks public",
        "extra is new",
        "hierarchy: backoff",
        "Loss.labels is gone",
    ):
        assert problem in found
