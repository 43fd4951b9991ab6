"""The arguments that describe a new model, as the extension reads them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

from markova import _native
from markova._columns import spell
from markova._errors import Error, whole
from markova._families import Categorical, Family, Gaussian, GaussianMixture, listed

Emissions: TypeAlias = Family | Sequence[Family] | Mapping[Any, Family] | None

_LONGEST_WORD = 30
_MOST_STATES = 1 << 20


class Part(NamedTuple):
    """One part of the emissions. Without columns it reads those that have no other use."""

    family: str
    columns: list[str] | None
    keys: list[tuple[str, Any]]
    unknown: str | None
    on: list[str]
    spread_on: list[str]
    has_zeros: bool
    shared: list[str]

    @classmethod
    def of(cls, family: Family, columns: list[str] | None) -> "Part":
        keys = list(family._keys().items())
        unknown = getattr(family, "unknown", None)
        on, spread_on = listed(family.on), listed(family.spread_on)
        return cls(family.name, columns, keys, unknown, on, spread_on, bool(family.zeros), listed(family.shared))


class Additions(NamedTuple):
    """The parts, covariates and ties of a new model, or those that a given one is to get."""

    parts: Sequence[Part] = ()
    transitions_on: Sequence[str] = ()
    start_on: Sequence[str] = ()
    spread_on: Sequence[tuple[str, list[str]]] = ()
    share: Sequence[str] = ()

    @property
    def terms(self) -> list[str]:
        of_parts = [term for part in self.parts for term in [*part.on, *part.spread_on]]
        return [
            *self.transitions_on,
            *self.start_on,
            *(term for _, terms in self.spread_on for term in terms),
            *of_parts,
        ]


def spreads(spread_on: Any) -> list[tuple[str, list[str]]]:
    """Each column with the covariates of its spread, from a dict or from formulas such as "price~a+b"."""
    if isinstance(spread_on, Mapping):
        return [(str(column), listed(terms)) for column, terms in spread_on.items()]
    formulas = [formula.partition("~") for formula in listed(spread_on)]
    if not all(column and terms for column, _, terms in formulas):
        raise Error(f'spread_on needs each column with its covariates, as in {{"price": ["a"]}}, not {spread_on!r}')
    return [(column.strip(), [term.strip() for term in terms.split("+")]) for column, _, terms in formulas]


class NewModel(NamedTuple):
    """The chain of a new model."""

    counts: list[int] | None
    state_labels: list[str] | None
    along: str | None
    exact: list[str]
    durations: str | None
    topology: str
    has_end: bool
    covariance: str | None


def states_to_try(n_states: Any) -> tuple[list[int] | None, list[str] | None]:
    """The numbers of states, or else the label of each state."""
    if n_states is None:
        return None, None
    if isinstance(n_states, Mapping):
        counts = {spell(label): whole("n_states", count, 1, _MOST_STATES) for label, count in n_states.items()}
        return None, [label for label, count in counts.items() for _ in range(count)]
    given = n_states if isinstance(n_states, Iterable) else [n_states]
    return [whole("n_states", count, 1, _MOST_STATES) for count in given], None


@dataclass(frozen=True)
class Wanted:
    """The emissions that were asked for, if any. Each family has its columns by name, or else None."""

    families: list[tuple[Family, list[str] | None]]
    additions: Additions
    along: list[str]
    is_alignment = False

    @classmethod
    def of(cls, emissions: Emissions, of_chain: Additions, along: str | int | None) -> "Wanted":
        families: list[tuple[Any, list[str] | None]] = []
        if isinstance(emissions, Mapping):
            families = [(family, listed(columns)) for columns, family in emissions.items()]
        elif emissions is not None:
            given = emissions if isinstance(emissions, list | tuple) else [emissions]
            families = [(family, None) for family in given]
        if emissions is not None and not (families and all(isinstance(family, Family) for family, _ in families)):
            example = 'markova.Gaussian(), or {"count": markova.Poisson()}'
            raise TypeError(f"emissions must be a family, or a list or a dict of them, as in {example}")
        parts = [Part.of(family, columns) for family, columns in families]
        return cls(families, of_chain._replace(parts=parts), [] if along is None else [str(along)])

    @property
    def _covariates(self) -> set[str]:
        amounts = [name for family, _ in self.families for name in family._amounts()]
        return {
            *(column for term in self.additions.terms for column in _native.columns_of(term)),
            *self.along,
            *amounts,
        }

    @property
    def _reads_the_rest(self) -> bool:
        """Whether one family takes every column that has no other use."""
        return not self.families or len(self.families) == 1 and self.families[0][1] is None

    @property
    def _first(self) -> Family | None:
        return self.families[0][0] if self.families else None

    @property
    def columns(self) -> int | None:
        if self._reads_the_rest:
            return 1 if isinstance(self._first, Categorical) and not self._covariates else None
        return sum(len(names or [None]) for _, names in self.families) + len(self._covariates)

    def are_letters(self, strings: Sequence[str]) -> bool:
        family = self._first
        if all(len(text) == 1 for text in strings) or family is not None and not isinstance(family, Categorical):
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

    def covariance(self, free_columns: int) -> str | None:
        """The one form that the trainer gives every Gaussian part, unless that is its default."""
        rest = free_columns - len(self._covariates) if self._reads_the_rest else 1
        forms = [
            ("diagonal" if family.covariance == "diag" else family.covariance, len(names) if names else rest)
            for family, names in self.families
            if isinstance(family, Gaussian | GaussianMixture)
        ]
        # In one column, a diagonal is the same as a matrix or a sphere.
        if {form for form, _ in forms} <= {"diagonal", "full", "spherical"}:
            forms = [(form, width) for form, width in forms if width > 1]
        distinct = {form for form, _ in forms}
        if len(distinct) > 1:
            raise Error(
                f"the Gaussian parts of a model have one form of covariance, not {sorted(distinct)}; choose one"
            )
        return next(iter(distinct - {"diagonal"}), None)


NOTHING_WANTED = Wanted([], Additions(), [])
