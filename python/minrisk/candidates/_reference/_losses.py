"""The built-in losses, one pair at a time."""

from __future__ import annotations

import math
import re
import string
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from itertools import groupby
from typing import Any

from .._problem import Batched, ChrF, Function, Loss
from .._problem.equality import comparing, equal, plain, plain_items
from .._problem.losses import call_batched


def exact(action: Any, truth: Any) -> float:
    with comparing("exact"):
        return 0.0 if equal(plain(action), plain(truth)) else 1.0


def edit(action: Any, truth: Any) -> float:
    with comparing("edit"):
        targets = plain_items(truth)
        row = list(range(len(targets) + 1))
        for item in plain_items(action):
            above, row = row, [row[0] + 1]
            for j, target in enumerate(targets):
                row.append(min(above[j] + (not equal(item, target)), above[j + 1] + 1, row[j] + 1))
    return row[-1]


def word_errors(action: str, truth: str) -> float:
    return edit(action.split(), truth.split())


def chrf(action: str, truth: str, longest_of_words: int = 0, beta: float = 2) -> float:
    """Precision and recall are each averaged over the orders that both texts have."""
    orders = zip(_orders(action, longest_of_words), _orders(truth, longest_of_words), strict=True)
    counts = [((own & true).total(), own.total(), true.total()) for own, true in orders]
    counts = [(shared, own, true) for shared, own, true in counts if own and true]
    if not any(shared for shared, _, _ in counts):
        return 1.0
    precision = sum(shared / own for shared, own, _ in counts) / len(counts)
    recall = sum(shared / true for shared, _, true in counts) / len(counts)
    return max(1 - (1 + beta**2) * precision * recall / (beta**2 * precision + recall), 0)


def bleu(action: str, truth: str) -> float:
    """Over the orders that the action has. Each without a match gets half the last such credit."""
    own, true = _mteval_tokens(action), _mteval_tokens(truth)
    if not set(own) & set(true):
        return 1.0
    logs, credit = [], 1.0
    for n in range(1, min(len(own), 4) + 1):
        shared = (_ngrams(own, n) & _ngrams(true, n)).total()
        credit /= 1 if shared else 2
        logs.append(math.log((shared or credit) / (len(own) - n + 1)))
    return 1 - math.exp(sum(logs) / len(logs) + min(1 - len(true) / len(own), 0))


def _mteval_tokens(text: str) -> tuple[str, ...]:
    text = text.rstrip().replace("<skipped>", "").replace("-\n", "")
    for name, mark in (("quot", '"'), ("amp", "&"), ("lt", "<"), ("gt", ">")):
        text = text.replace(f"&{name};", mark)
    alone = set(string.punctuation) - set("'-.,")
    text = "".join(f" {symbol} " if symbol in alone else symbol for symbol in f" {text} ")
    text = re.sub("[^0-9][.,]", lambda pair: " ".join(pair[0]) + " ", text)
    text = re.sub("[.,][^0-9]", lambda pair: " " + " ".join(pair[0]), text)
    return tuple(re.sub("(?<=[0-9])-", " - ", text).split())


def rouge_l(action: str, truth: str) -> float:
    own, true = _lower_case_words(action), _lower_case_words(truth)
    row = [0] * (len(true) + 1)
    for word in own:
        above, row = row, [0]
        for j, target in enumerate(true):
            row.append(above[j] + 1 if word == target else max(above[j + 1], row[j]))
    both = len(own) + len(true)
    return (both - 2 * row[-1]) / both if both else 1.0


def _lower_case_words(text: str) -> list[str]:
    text = re.sub("[\ufe0e\ufe0f\u20e3]", " ", text)  # The marks of emoji.
    runs = groupby(text.lower(), lambda symbol: unicodedata.category(symbol)[0] in "LMN")
    return ["".join(run) for is_word, run in runs if is_word]


def cosine(action: Any, truth: Any) -> float:
    """Half the squared distance between the directions, which keeps the digits of a small loss."""
    return math.dist(_direction(action.tolist()), _direction(truth.tolist())) ** 2 / 2


def _direction(vector: list[float]) -> list[float]:
    largest = max(map(abs, vector))
    scaled = [entry / largest for entry in vector]
    length = math.hypot(*scaled)
    return [entry / length for entry in scaled]


def pair_function(loss: Loss) -> Function:
    if isinstance(loss, ChrF):
        return partial(chrf, longest_of_words=loss.word_order, beta=loss.beta)
    if isinstance(loss, Batched):
        encode = loss._encode or (lambda output: output)
        return lambda action, truth: call_batched(loss, [encode(action)], [encode(truth)])[0]
    return BUILT_IN[loss] if isinstance(loss, str) else loss


def _orders(text: str, longest_of_words: int) -> list[Counter[Sequence[str]]]:
    characters = "".join(text.split())
    words = tuple(part for word in text.split() for part in _without_one_mark(word) if part)
    orders = [_ngrams(characters, n) for n in range(1, 7)]
    return orders + [_ngrams(words, n) for n in range(1, longest_of_words + 1)]


def _ngrams(items: Sequence[str], n: int) -> Counter[Sequence[str]]:
    return Counter(items[end - n : end] for end in range(n, len(items) + 1))


def _without_one_mark(word: str) -> tuple[str, str]:
    if word[-1] in string.punctuation:
        return word[:-1], word[-1]
    return (word[0], word[1:]) if word[0] in string.punctuation else (word, "")


LENGTHS: dict[str, Callable[[str], int]] = {"wer": lambda text: len(text.split()), "cer": len}
"""For a rate, whose expected errors are divided by the expected length of the truth."""

BUILT_IN: dict[str, Function] = {
    "exact": exact,
    "edit": edit,
    "wer": word_errors,
    "cer": edit,
    "chrf": chrf,
    "chrf++": partial(chrf, longest_of_words=2),
    "bleu": bleu,
    "rouge-l": rouge_l,
    "cosine": cosine,
}
