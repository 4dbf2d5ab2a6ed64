"""Minimum-risk decisions on two data sets that ship with scikit-learn. Run it with `make demo`."""

import minrisk as mr
import numpy as np
from numpy.typing import NDArray
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

CARD_LENGTH = 16
LUHN_DOUBLED = np.array([0, 2, 4, 6, 8, 1, 3, 5, 7, 9])


def held_out_probabilities(features: NDArray, truth: NDArray) -> NDArray:
    model = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
    return cross_val_predict(model, features, truth, method="predict_proba")


def diagnose() -> None:
    data = load_breast_cancer()
    probs = held_out_probabilities(data.data, data.target)
    loss = mr.losses.zero_one(data.target_names, weights={"malignant": 20})

    print(f"Diagnosing {len(probs)} tumours (Breast Cancer Wisconsin, UCI).")
    print("Missing a malignant one costs 20, and a false alarm costs 1.\n")
    print(f"{'':16}{'missed':>8}{'false alarms':>14}{'total cost':>12}")
    malignant = data.target == loss.labels.index("malignant")
    decisions = {"argmax": probs.argmax(1), "minimum risk": mr.decode(probs, loss).action}
    for name, action in decisions.items():
        wrong = action != data.target
        cost = np.asarray(loss)[action, data.target].sum()
        print(f"  {name:14}{sum(wrong & malignant):8}{sum(wrong & ~malignant):14}{cost:12.0f}")


def luhn_checksum() -> mr.constraints.Automaton:
    """Valid card numbers of even length. States 0-9 and 10-19 hold the sum so far, modulo 10."""
    total = np.arange(10)[:, None]
    before_doubled_digit = 10 + (total + LUHN_DOUBLED) % 10
    before_plain_digit = (total + np.arange(10)) % 10
    table = np.vstack([before_doubled_digit, before_plain_digit])
    return mr.constraints.Automaton(table, start=0, accept=[0])


def read_card_numbers() -> None:
    data = load_digits()
    probs = held_out_probabilities(data.data, data.target)
    valid = luhn_checksum()
    drawn = np.random.default_rng(0).integers(len(probs), size=(5000, CARD_LENGTH))
    images = np.array([card for card in drawn if valid.accepts(data.target[card])])
    truth, emissions = data.target[images], probs[images]

    readings = {
        "argmax": emissions.argmax(2),
        "with checksum": mr.chain.viterbi(emissions, constraint=valid).action,
    }
    right = {name: (reading == truth).all(1) for name, reading in readings.items()}
    shown = np.argmax(right["with checksum"] & ~right["argmax"])

    print(f"\nReading {len(truth)} card numbers put together from handwritten digits (UCI).")
    print("Each must pass the Luhn checksum.\n")
    print(f"{'':16}{'read right':>12}{'one that the checksum repairs':>32}")
    for name, reading in readings.items():
        print(f"  {name:14}{right[name].mean():12.1%}{''.join(map(str, reading[shown])):>32}")
    print(f"  {'truth':26}{''.join(map(str, truth[shown])):>32}")


if __name__ == "__main__":
    diagnose()
    read_card_numbers()
