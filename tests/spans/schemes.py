"""Labels of each scheme, and seqeval as the judge of which spans they mark."""

from seqeval import scheme as strict

PREFIXES = {
    "BIO": "BI",
    "IOB1": "BI",
    "IOE2": "IE",
    "BIOES": "BIES",
    "BILOU": "BILU",
    "BMES": "BMES",
}
_JUDGES = {"BIO": strict.IOB2, "IOB1": strict.IOB1, "IOE2": strict.IOE2, "BILOU": strict.BILOU}
BIO = ["O", "B-X", "I-X"]


def labels_of(scheme, types="YX"):
    return ["O", *(f"{prefix}-{name}" for name in types for prefix in PREFIXES[scheme])]


def strict_spans(tags, scheme):
    tokens = strict.Tokens(
        [tag.replace("M-", "I-") for tag in tags], _JUDGES.get(scheme, strict.IOBES)
    )
    return [(entity.start, entity.end, entity.tag) for entity in tokens.entities]


def triples(spans):
    return spans[["start", "stop", "type"]].tolist()
