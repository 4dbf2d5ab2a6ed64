"""The reference keeps every digit of a risk whose terms are subnormal."""

import math
import sys

import minrisk as mr
import pytest


@pytest.mark.parametrize("least", [sys.float_info.min, 5e-324])
def test_the_reference_tells_apart_neighbouring_tiny_costs(least):
    loss = [[math.nextafter(least, 1), 0], [least, 0]]
    assert mr.reference.risk([1, 0], loss).tolist() == [loss[0][0], least]
    assert mr.reference.decode([1, 0], loss).action == 1
