"""Plain definitions that the constraints are checked against."""

import itertools

import numpy as np


def sequences(n_labels, longest):
    for length in range(longest + 1):
        yield from itertools.product(range(n_labels), repeat=length)


def runs_of(sequence):
    return [(label, len(list(run))) for label, run in itertools.groupby(sequence)]


def walker(table, start, accept):
    """The predicate of an automaton, from its definition."""
    rows, accepting = np.asarray(table).tolist(), set(np.asarray(accept).tolist())

    def accepts(sequence):
        state = start
        for label in sequence:
            state = rows[state][label]
            if state < 0:
                return False
        return state in accepting

    return accepts


def assert_language(automaton, predicate, longest):
    accepts = walker(automaton.table, automaton.start, automaton.accept)
    for sequence in sequences(automaton.n_labels, longest):
        assert accepts(sequence) == predicate(sequence), sequence
    assert_minimal(automaton)


def assert_minimal(automaton):
    """Every state is reachable, and differs from every other and from rejecting everything."""
    rows, accepting = automaton.table.tolist(), set(automaton.accept.tolist())
    if not accepting:
        assert rows == [[-1] * automaton.n_labels]
        return
    reached = [automaton.start]
    for state in reached:
        reached += [target for target in dict.fromkeys(rows[state]) if target not in [-1, *reached]]
    assert reached == list(range(automaton.n_states))
    rows.append([-1] * automaton.n_labels)  # The dead state, which index -1 finds.
    kinds = [state in accepting for state in range(len(rows))]
    while len(set(kinds)) < len(rows):
        seen = [(kind, *(kinds[t] for t in row)) for kind, row in zip(kinds, rows, strict=True)]
        assert len(set(seen)) > len(set(kinds)), "two states accept the same sequences"
        kinds = [seen.index(signature) for signature in seen]
