"""Find the labels that are slips or stand for "no value", before they become a class of their own.

A label that can hardly be meant is an error. One that may well be meant gives a warning.
"""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

import numpy as np

from .._kernels.jit import Array
from .._warnings import warn_caller
from .labels import Labels, read_labels

# "declared classes" are those that the user has said to be classes; they get no warnings.
Role = Literal["classes", "declared classes", "numbers", "identifiers"]

# What spreadsheets, databases and statistics programs write for no value. All in lower case.
_PLACEHOLDERS = frozenset(
    {"?", "??", "???", ".", "-", "--", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "\\n"}
)
_UNKNOWN_WORDS = frozenset({"unknown", "missing"})  # some studies keep these as a class
_NULL_WORDS = frozenset({"none", "null"})  # often real, as in none, mild and severe
_LOW_CODES = frozenset({-9, -99, -127, -999, -9999, -99999})  # PLINK's, int8 genotypes', surveys'
_HIGH_CODES = frozenset({9, 99, 999, 9999, 99999})
_SHORT_LABEL = 2  # letters. Among such codes "NA" is a region, and "Aa" differs from "AA"
_SMALL_SHARE = 0.15  # of the rows. More than this are seldom missing, so they are a real class
_WORD_SHARE = 0.03  # of the rows. A word among numbers, such as chromosome X, may hold more
_MOST_CLASS_CODES = 20  # more whole numbers than this are not taken for codes of classes


class _Stray(NamedTuple):
    certain: bool
    problem: str
    cure: str = "If that means no value, replace it with None or NaN. If it is real, recode it."


def read_tidy_labels(given: Any, name: str, rows: int, role: Role = "classes") -> Labels:
    """`read_labels` for an outcome or a design: blanks are missing, and stray labels are named."""
    return tidy_labels(read_labels(given, name, rows), name, role)


def check_numbers(values: Array, name: str, role: Role) -> None:
    """Name a stray value in a column of numbers, which is sorted only if it may have one."""
    low, high = np.fmin.reduce(values, None), np.fmax.reduce(values, None)
    if role != "numbers" or may_be_codes(low, high):
        read_tidy_labels(values, name, len(values), role)


def may_be_codes(low: Any, high: Any) -> Array:
    """Whether the least or the greatest of some numbers is a usual code for no value."""
    return np.isin(low, [*_LOW_CODES]) | np.isin(high, [*_HIGH_CODES])


def tidy_labels(labels: Labels, name: str, role: Role) -> Labels:
    kind = labels.levels.dtype.kind
    if kind in "US":
        labels = labels.without(np.strings.str_len(np.strings.strip(labels.levels)) == 0)
    if len(labels.levels) < 2 or kind not in "USiuf":
        return labels
    strays = [*(_stray_text if kind in "US" else _stray_numbers)(labels, role)]
    for certain, problem, cure in strays:
        if certain:
            raise ValueError(f"{name} holds {problem}. {cure}")
    if strays and role != "declared classes":
        _, problem, cure = strays[0]
        if name == "y" and role == "classes":
            cure += ' Where a call takes it, outcome="classes" says that all are real.'
        warn_caller(f"{name} holds {problem}. The labels are taken as they are. {cure}")
    return labels


def _stray_text(labels: Labels, role: Role) -> Iterator[_Stray]:
    texts = _texts(labels)
    yield from _missing_words(labels, texts, role).values()
    yield from _spellings(texts, role)
    if role != "identifiers":
        numbers = np.fromiter(map(reads_as_number, texts), bool)
        if not numbers.all() and labels.counts()[~numbers].sum() < _WORD_SHARE * labels.present:
            yield _Stray(False, f"{texts[numbers.argmin()]!r} among numbers written as strings")
        if numbers.all():  # such as a PLINK file that was read as text
            values = np.array([float(text.replace(",", "")) for text in texts])
            yield from _stray_numbers(labels._replace(levels=values), role)


def _texts(labels: Labels) -> list[str]:
    texts = labels.levels.tolist()
    return [t.decode(errors="replace") for t in texts] if labels.levels.dtype.kind == "S" else texts


def _missing_words(labels: Labels, texts: list[str], role: Role) -> dict[str, _Stray]:
    strays = {}
    for place, text in enumerate(texts):
        word = text.strip().lower()
        if word in _PLACEHOLDERS:
            if word == "-" and "+" in texts:
                continue
            certain = word != "na" or not all(len(t) <= _SHORT_LABEL and t.isalpha() for t in texts)
        elif word in _NULL_WORDS:
            certain = text == "NULL"
            if not (certain or role == "identifiers" or _is_rare(labels, place)):
                continue
        elif word in _UNKNOWN_WORDS:
            certain = False
        else:
            continue
        strays[text] = _Stray(certain, f"the label {text!r}")
    return strays


def _spellings(texts: list[str], role: Role) -> Iterator[_Stray]:
    """Labels that differ in spaces or capitals alone. Generated identifiers may mean capitals."""
    seen: dict[str, str] = {}
    for text in texts:
        first = seen.setdefault(key := " ".join(text.split()).casefold(), text)
        if first != text:
            spaces = first.split() == text.split()
            what = "spaces" if spaces else "capitals"
            yield _Stray(
                spaces or (len(key) > _SHORT_LABEL and role != "identifiers"),
                f"both {first!r} and {text!r}, which differ only in {what}",
                "If they are the same, spell them alike. If not, rename one.",
            )


def _stray_numbers(labels: Labels, role: Role) -> Iterator[_Stray]:
    """A code for no value lies apart from the real values, or just below the classes' codes."""
    levels = labels.levels if labels.numeric else np.sort(labels.levels)
    low, second, high = levels.item(0), levels.item(1), levels.item(-1)
    if low in _LOW_CODES:
        apart = second - low > (high - second) / 2
        classes = second in (0, 1) and len(levels) <= _MOST_CLASS_CODES and not (levels % 1).any()
        if apart or second >= 0:
            certain = classes and second - low > high - second and role != "numbers"
            yield _Stray(certain, f"{low:g} beside values from {second:g} to {high:g}")
    if len(levels) < 3:
        return
    if high in _HIGH_CODES and high - (last := levels.item(-2)) > 2 * (last - low):
        yield _Stray(False, f"{high:g} beside values from {low:g} to {last:g}")
    if role == "identifiers":
        doubtful = low == -1 and second >= 0
    elif role == "numbers" or low not in (-1, 0):
        doubtful = False
    else:  # PLINK's 0 below 1 and 2, or the -1 of pandas and scikit-learn below codes from 0
        codes = (low, high) == (0, 2) or (low == -1 and high < _MOST_CLASS_CODES)
        codes = codes and np.array_equal(levels, np.arange(low, high + 1))
        doubtful = codes and _is_rare(labels, int(labels.levels.argmin()))
    if doubtful:
        yield _Stray(False, f"{low:g} beside the codes {second:g} to {high:g}")


def _is_rare(labels: Labels, place: int) -> bool:
    """Whether a level holds a small share of the rows, and under half of an equal share."""
    share = np.count_nonzero(labels.codes == place) / labels.present
    return bool(share < min(_SMALL_SHARE, 0.5 / len(labels.levels)))


def placeholders(labels: Labels) -> list[str]:
    """Those of some text labels that probably mean no value."""
    texts = _texts(labels)
    return [*_missing_words(labels, texts, "classes"), *(t for t in texts if not t.strip())]


def reads_as_number(text: Any) -> bool:
    try:
        float(text.replace(",", "") if isinstance(text, str) else text)
    except ValueError:
        return False
    return True


def numbers_as_strings(levels: Array) -> str:
    """If nine in ten labels are numbers, a phrase that says so and names one that is not."""
    sample = levels[:: max(len(levels) // 200, 1)].tolist()
    if sum(map(reads_as_number, sample)) < 0.9 * len(sample):
        return ""
    word = next((text for text in levels.tolist() if not reads_as_number(text)), None)
    return "holds numbers as strings" + ("" if word is None else f", and {word!r}")
