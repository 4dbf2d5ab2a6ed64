"""A frame's column with a list in each row is refused with a remedy that works."""

import minrisk as mr
import numpy as np
import pandas as pd
import pytest

PROBS = [[0.2, 0.8], [0.6, 0.4]]
BATCH = np.array([PROBS, PROBS])
ROWS = [[1, 1], [1, 0]]
CASES = {
    "probs": (PROBS, lambda m, column: m.decode(column, "exact").action),
    "allowed": (
        [[True, False], [True, True]],
        lambda m, column: m.decode(PROBS, "exact", allowed=column).action,
    ),
    "emissions": (BATCH.tolist(), lambda m, column: m.chain.viterbi(column).action),
    "mask": (ROWS, lambda m, column: m.chain.viterbi(BATCH, mask=column).action),
    "paths": (ROWS, lambda m, column: m.chain.Posterior(BATCH).log_prob(column)),
    "actions": (ROWS, lambda m, column: m.chain.risk(BATCH, column, "hamming")),
    "outputs": (ROWS, lambda m, column: m.marginalize(column, PROBS[0])),
    "tags": (ROWS, lambda m, column: m.spans.from_tags(column, ["O", "B"], scheme="BIO")),
}


@pytest.mark.parametrize("cell", [list, np.array])
@pytest.mark.parametrize("argument", CASES)
def test_the_remedy_for_a_column_works(twin, argument, cell):
    values, call = CASES[argument]
    column = pd.Series([cell(row) for row in values])
    with pytest.raises(mr.InputError, match=rf"pass list\({argument}\)"):
        call(twin, column)
    np.testing.assert_array_equal(call(twin, list(column)), call(twin, np.array(values)))


def test_tuples_and_a_whole_frame_get_a_remedy_too(twin):
    with pytest.raises(mr.InputError, match=r"pass list\(probs\)"):
        twin.decode(pd.Series(map(tuple, PROBS)), "exact")
    with pytest.raises(mr.InputError, match="one column"):
        twin.decode(pd.DataFrame({"probs": PROBS}), "exact")
