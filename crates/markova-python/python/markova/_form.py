"""What a new model is made of, once the data have shown their columns, symbols and levels."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from markova import _native
from markova._columns import LETTERS, factorise, is_text, spell
from markova._errors import Error
from markova._families import Categorical, Family, Gaussian, GaussianMixture, listed
from markova._layout import Field, Layout, select
from markova._table import Table

Emissions: TypeAlias = Family | Sequence[Family] | Mapping[Any, Family] | None
Survey: TypeAlias = Callable[[int], list[str]]
"""Gives the symbols of a column by its index. On a cluster, the table is only a sample and this asks all the data."""

_MOST_LEVELS = 64
_UNKNOWN = "<unknown>"
_LONGEST_WORD = 30


class Part(NamedTuple):
    """One part of the emissions, as the extension reads it."""

    family: str
    columns: list[str] | None
    width: int
    keys: list[tuple[str, Any]]
    on: list[str]
    has_zeros: bool
    shared: list[str]


@dataclass(frozen=True)
class Wanted:
    """The emissions that were asked for. Each family has its columns by name, or else None."""

    families: list[tuple[Family | None, list[str] | None]]
    transitions_on: list[str]
    along: list[str]
    is_alignment = False

    @classmethod
    def of(cls, emissions: Emissions, transitions_on: Any, along: str | int | None) -> "Wanted":
        families: list[tuple[Any, list[str] | None]]
        if isinstance(emissions, Mapping):
            families = [(family, listed(columns)) for columns, family in emissions.items()]
        else:
            families = [
                (family, None) for family in (emissions if isinstance(emissions, list | tuple) else [emissions])
            ]
        if not families or emissions is not None and not all(isinstance(family, Family) for family, _ in families):
            example = 'markova.Gaussian(), or {"count": markova.Poisson()}'
            raise TypeError(f"emissions must be a family, or a list or a dict of them, as in {example}")
        return cls(families, listed(transitions_on), [] if along is None else [str(along)])

    @property
    def covariates(self) -> list[str]:
        """The columns that the model is conditional on, in the order in which it reads them."""
        of_parts = [name for family, _ in self.families if family for name in [*listed(family.on), *family._amounts()]]
        return list(dict.fromkeys(self.transitions_on + self.along + of_parts))

    @property
    def reads_the_rest(self) -> bool:
        """Whether one family takes every column that has no other use."""
        return len(self.families) == 1 and self.families[0][1] is None

    @property
    def columns(self) -> int | None:
        if self.reads_the_rest:
            return 1 if isinstance(self.families[0][0], Categorical) and not self.covariates else None
        return sum(len(names or [None]) for _, names in self.families) + len(self.covariates)

    def are_letters(self, strings: Sequence[str]) -> bool:
        family = self.families[0][0]
        if all(len(own) == 1 for own in strings) or family is not None and not isinstance(family, Categorical):
            return False
        if family is not None and family.symbols is not None:
            return all(len(spell(symbol)) == 1 for symbol in family.symbols)
        letters = set("".join(strings))
        if max(map(len, strings)) > _LONGEST_WORD or letters <= set("ACGTUN"):
            return True
        if 2 * len(set(strings)) <= len(strings):
            return False
        raise Error(
            "these strings could be the words of one sequence, or sequences of letters; "
            "for words pass numpy.array(strings), and for letters give Categorical(symbols)"
        )


class Form:
    """The parts of a new model, and the layout of its data.

    Attributes:
        parts: For the extension.
        transitions_on: The covariates of the transitions, with text as its indicators.
        levels: Each covariate of text, with its levels.
        covariance: The form of every Gaussian part.
    """

    def __init__(self, wanted: Wanted, table: Table, survey: Survey, is_labelled: bool) -> None:
        if table.logs is not None:
            raise Error("fitting needs the observations themselves, and not their log-likelihoods")
        self._table = table
        self._survey = survey
        self._is_labelled = is_labelled
        self._fields: list[Field] = []
        assigned, self._sources = _assign(wanted, table)
        on = wanted.transitions_on + [name for family, _ in assigned for name in listed(family.on)]
        self.levels = [(name, self._levels_of(name)) for name in dict.fromkeys(on) if self._is_text(name)]
        self.transitions_on = self._indicators(wanted.transitions_on)
        self.parts = [self._part(family, own) for family, columns in assigned for own in _split(family, columns)]
        self.covariance = _covariance(assigned)

    def layout(self, covariates: Sequence[str]) -> Layout:
        """The layout, given the covariates in the trainer's order."""
        indicators = {
            f"{column}={level}": Field(column, None, (levels, at))
            for column, levels in self.levels
            for at, level in enumerate(levels)
        }
        return Layout(self._fields + [indicators.get(name, Field(name)) for name in covariates])

    def _is_text(self, name: str) -> bool:
        return is_text(self._table.column(self._sources[name]))

    def _levels_of(self, name: str) -> list[str]:
        levels = self._survey(self._sources[name])
        if len(levels) < 2:
            raise Error(f"the covariate {name!r} is constant, so it can have no effect; leave it out")
        if len(levels) > _MOST_LEVELS:
            raise Error(
                f"the covariate {name!r} is text with over {_MOST_LEVELS} levels; make it numbers, or merge some"
            )
        return levels

    def _indicators(self, columns: Sequence[str]) -> list[str]:
        """The model's names for some covariates: each one's own, or those of its indicators."""
        levels = dict(self.levels)
        names = [[f"{own}={level}" for level in levels[own][1:]] if own in levels else [own] for own in columns]
        return [name for own in names for name in own]

    def _part(self, family: Family, columns: "list[_Column]") -> Part:
        keys = family._keys()
        alphabet = None
        if isinstance(family, Categorical):
            symbols, unknown = self._symbols(family, columns[0].index)
            alphabet = _native.Alphabet(symbols, unknown)
            keys |= {"symbols": symbols} if unknown is None else {"symbols": symbols, "unknown": unknown}
        self._fields += [Field(column.name, alphabet) for column in columns]
        shared = []
        for key in listed(family.shared):
            group, _, covariate = key.partition(".")
            shared += [f"{group}.{name}" for name in self._indicators([covariate])] if covariate else [key]
        names = [column.name for column in columns if column.name is not None]
        on = self._indicators(listed(family.on))
        return Part(family.name, names or None, len(columns), list(keys.items()), on, bool(family.zeros), shared)

    def _symbols(self, family: Categorical, index: int) -> tuple[list[str], str | None]:
        symbols = self._survey(index) if family.symbols is None else list(map(spell, family.symbols))
        if not symbols:
            raise Error(f"the column {self._table.names[index]!r} has no symbols; leave it out")
        unknown = family.unknown
        values = self._table.column(index)
        if unknown is None and family.symbols is None and self._is_labelled and values.dtype != LETTERS:
            # Words that occur once are a sign that new data will bring new ones.
            indices = factorise(values)[1]
            unknown = _UNKNOWN if (np.bincount(indices[indices >= 0]) == 1).any() else None
        return symbols + [unknown] * (unknown is not None and unknown not in symbols), unknown  # type: ignore[list-item]


class _Column(NamedTuple):
    index: int  # type: ignore[assignment]
    name: str | None


def _assign(wanted: Wanted, table: Table) -> tuple[list[tuple[Family, list[_Column]]], dict[str, int]]:
    """Each family with its columns of the table, and the column of each covariate."""
    covariates = wanted.covariates
    groups: list[Sequence[str | None]] = [names or [None] for _, names in wanted.families]
    if wanted.reads_the_rest:
        groups = [[None] * max(1, len(set(table.names) - table.reserved) - len(covariates))]
    observed = [name for group in groups for name in group]
    repeated = [name for name, count in Counter(observed).items() if name is not None and count > 1]
    if repeated:
        raise Error(f"the column {repeated[0]!r} has several families, and would count twice; give it one")
    indices = select(table, observed + covariates)
    # A model that skips a column of an array must say which it reads.
    keeps_names = table.is_named or any(name.isdecimal() for name in covariates)
    columns = iter(indices)
    assigned = []
    for (family, _), group in zip(wanted.families, groups, strict=True):
        own = [_Column(next(columns), name) for name in group]
        own = [own._replace(name=table.names[own.index]) if own.name is None and keeps_names else own for own in own]
        assigned.append((family or _usual_family(table, own), own))
    return assigned, dict(zip(covariates, columns, strict=True))


def _usual_family(table: Table, columns: list[_Column]) -> Family:
    texts = [table.names[own.index] for own in columns if is_text(table.column(own.index))]
    if 0 < len(texts) < len(columns):
        raise Error(f"the column {texts[0]!r} is text, and others are numbers; say what each holds, in emissions")
    return Categorical() if texts else Gaussian()


def _split(family: Family, columns: list[_Column]) -> list[list[_Column]]:
    """The columns of each part. Symbols, regressions and point masses are described one column at a time."""
    is_conditional = bool(listed(family.on) or family._keys())
    is_apart = isinstance(family, Categorical) or is_conditional or family.zeros or family.lacks_zero
    return [[column] for column in columns] if is_apart and not family.is_joint else [columns]


def _covariance(assigned: list[tuple[Family, list[_Column]]]) -> str | None:
    """The form that the trainer gives every Gaussian part, unless that is its default."""
    normals = [(own.covariance, columns) for own, columns in assigned if isinstance(own, Gaussian | GaussianMixture)]
    forms = [("diagonal" if form == "diag" else form, len(columns)) for form, columns in normals]
    # In one column, a diagonal is the same as a matrix or a sphere.
    if {form for form, _ in forms} <= {"diagonal", "full", "spherical"}:
        forms = [(form, width) for form, width in forms if width > 1]
    distinct = {form for form, _ in forms}
    if len(distinct) > 1:
        raise Error(f"the Gaussian parts of a model have one form of covariance, not {sorted(distinct)}; choose one")
    return next(iter(distinct - {"diagonal"}), None)
