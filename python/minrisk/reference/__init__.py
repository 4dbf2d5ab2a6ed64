"""Every decoder and posterior again, in plain Python: the definitions, written down.

Each has the path, the signature, the results and the errors of its fast twin. The two share the
checks of shapes and names, but no arithmetic and no unpacking of layouts. Expect these to be
thousands of times slower; `minrisk.cross_check` runs them on a sample.
"""

from . import candidates, chain, sets, spans, trees
from ._allocate import allocate
from ._flat import decode, marginalize, masked_argmin, risk

__all__ = [
    "allocate",
    "candidates",
    "chain",
    "decode",
    "marginalize",
    "masked_argmin",
    "risk",
    "sets",
    "spans",
    "trees",
]
