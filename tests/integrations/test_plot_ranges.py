"""`plot.regions` at the ends of the float range."""

import minrisk as mr
import numpy as np
import pytest
from matplotlib import pyplot
from minrisk import plot

pytestmark = pytest.mark.filterwarnings("error")
HUGE = 1.7e308


@pytest.mark.parametrize(
    "loss", [[[-HUGE, HUGE], [HUGE, -HUGE]], [[0, HUGE], [HUGE, 0]], [[0, 0], [HUGE, HUGE]]]
)
def test_risks_that_no_axis_can_show_are_refused_before_drawing(loss):
    with pytest.raises(mr.InputError, match="smaller units"):
        plot.regions(loss)
    assert not pyplot.get_fignums()


@pytest.mark.parametrize(
    "loss",
    [[[-1e306, 1e306], [1e306, -1e306]], [[0, HUGE], [1, 0]], [[0, 0]], [[3, 3]], HUGE * np.eye(3)],
)
def test_whatever_else_is_finite_is_drawn(loss):
    ax = plot.regions(loss)
    ax.figure.canvas.draw()
    low, high = ax.get_ylim()
    assert -np.inf < low < high < np.inf
