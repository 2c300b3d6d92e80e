"""Rules in words, such as `if speech_any1 is 1 and hour >= 9 then notification`.

A learned rule is printed in the form in which a user writes one.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from json import dumps, loads
from typing import NamedTuple, Self, cast

from worthsense.errors import InputError
from worthsense.reminders.encoding import Column, Condition, Relation, Situation, Table, Test, Value

MAX_RULE_CHARS = 2000

_OPPOSITES: dict[Relation, Relation] = {"is": "is not", ">=": "<", ">": "<="}
_OPPOSITES |= {opposite: relation for relation, opposite in _OPPOSITES.items()}
_SPELLINGS = {"=": "is", "==": "is", "!=": "is not"}
_YES_NO = {"yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0}
_KEYWORDS = {"if", "and", "then", "is", "not", "always"}
_PLAIN = r'[^\s"<>=!]+'
_WORD = rf'"(?:[^"\\]|\\.)*"|{_PLAIN}'
_TEST = re.compile(
    rf"({_WORD})(\s+is\s+not\s|\s+is\s|\s*(?:[<>=!]=|[<>=]))\s*({_WORD})\s+(and|then)\s+", re.I
)
_CLOCK = re.compile(r"([012]?\d):([0-5]\d)(?::([0-5]\d))?")
_OPENING = re.compile(r"(if|always)\s+", re.I)


def clock_hours(text: str) -> float | None:
    """`13:30` is 13.5."""
    found = _CLOCK.fullmatch(text)
    return int(found[1]) + int(found[2]) / 60 + int(found[3] or 0) / 3600 if found else None


def _value(word: str) -> Value:
    if (hours := clock_hours(word)) is not None:
        return hours
    if word.startswith('"'):
        return str(loads(word))
    try:
        return number if math.isfinite(number := float(word)) else word
    except ValueError:
        return _YES_NO.get(word.casefold(), word)


def _name(word: str) -> str:
    return str(loads(word)) if word.startswith('"') else word


def _word(value: Value) -> str:
    if not isinstance(value, str):
        return repr(float(value)).removesuffix(".0")
    plain = re.fullmatch(_PLAIN, value) and value.isprintable() and _value(value) == value
    return (
        value if plain and value.casefold() not in _KEYWORDS else dumps(value, ensure_ascii=False)
    )


@dataclass(frozen=True)
class Rule:
    tests: tuple[Test, ...]
    action: str

    def __str__(self) -> str:
        parts = [f"{_word(name)} {relation} {_word(value)}" for name, relation, value in self.tests]
        return f"if {' and '.join(parts)} then {self.action}" if parts else f"always {self.action}"

    @classmethod
    def parse(cls, text: str) -> Self:
        if len(text) > MAX_RULE_CHARS:
            raise InputError(f"a rule may have at most {MAX_RULE_CHARS} characters")
        text = text.strip()
        found, tests = _OPENING.match(text), []
        while found and found.groups()[-1].lower() in ("if", "and"):
            if found := _TEST.match(text, found.end()):
                spelled = " ".join(found[2].lower().split())
                relation = cast(Relation, _SPELLINGS.get(spelled, spelled))
                try:
                    tests.append(Test(_name(found[1]), relation, _value(found[3])))
                except ValueError:
                    raise InputError(f"'{text}' has a stray backslash between quotes") from None
        if not found:
            raise InputError(
                f"'{text}' is not a rule; write one like 'if hour >= 22 and context is home then "
                "none', with double quotes around a value that has spaces"
            )
        return cls(tuple(tests), text[found.end() :])

    def matches(self, situation: Situation) -> bool:
        return all(Column.of([situation.get(test.feature)]).holds(test)[0] for test in self.tests)


class Learned(NamedTuple):
    rule: Rule
    matched: int  # of the rows that it was learned from
    right: int

    def __str__(self) -> str:
        return f"{self.rule}  (right in {self.right} of {self.matched})"


def in_words(condition: Condition, tests: Sequence[Test], table: Table, action: str) -> Rule:
    """The rule that tests these bits, without the tests that others imply."""
    said = []
    for bit, holds in sorted(condition):
        feature, relation, value = test = tests[bit]
        others = [each for each in table[feature].distinct() if each != value]
        if not holds and len(others) == 1:
            test = Test(feature, "is", others[0])
        elif not holds:
            test = Test(feature, _OPPOSITES[relation], value)
        said.append(test)
    needed = [test for test in said if not any(_implies(other, test) for other in said)]
    return Rule(tuple(dict.fromkeys(needed)), action)


def _implies(strong: Test, weak: Test) -> bool:
    if strong == weak or strong.feature != weak.feature:
        return False
    if strong.relation == "is" or strong.relation == weak.relation in (">=", "<"):
        return bool(Column.of([strong.value]).holds(weak)[0])
    return False
