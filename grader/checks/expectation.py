"""`expect`: each method returns if the answer is right, and raises `Wrong` if it is not."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from grader.checks import coerce, compare, functions, optimum, printed, printed_like, thresholds
from grader.checks.attempt import current_attempt
from grader.checks.compare import EXACT, Tolerance
from grader.checks.credit import with_credit_rules
from grader.checks.display import shown
from grader.checks.naming import name_of, sentence
from grader.checks.objects.proxy import Model, copy_of
from grader.checks.plots.expectation import PlotExpectation
from grader.checks.rules import RuleExpectation
from grader.checks.sklearn import folds, likeness, models
from grader.checks.verdict import Mistake, Mistakes, Unsure, Wrong


def expect(value: Any, name: str = "") -> "Expectation":
    """Begin to judge a value. `name` is what messages call it, if not the name it was read by."""
    return Expectation(value, name or name_of(value))


@dataclass(frozen=True)
class Expectation(PlotExpectation, RuleExpectation):
    value: Any
    name: str

    # Values

    def close_to(
        self,
        right: Any,
        *,
        rtol: float = 1e-5,
        atol: float = 0.0,
        ordered: bool | None = None,
        mistakes: Mistakes = (),
    ) -> None:
        """Require the right numbers, arrays, tables, or lists and dictionaries of them.

        `ordered` says whether the order of rows or entries counts, if the reference does not.
        """
        compare.compare(self.value, right, self.name, Tolerance(rtol, atol), mistakes, ordered)

    def is_close(
        self, right: Any, *, rtol: float = 1e-5, atol: float = 0.0, ordered: bool | None = None
    ) -> bool:
        """Tell whether `close_to` would pass, for a check that has another way to be right."""
        fault = compare.difference(self.value, right, self.name, Tolerance(rtol, atol), ordered)
        if fault and fault.verdict.review and not fault.verdict.near:
            raise Unsure(fault.verdict.review)
        return fault is None

    def equals(self, right: Any, *, ordered: bool | None = None, mistakes: Mistakes = ()) -> None:
        """Require exactly that: for counts, labels and text. Against a set, in any order."""
        compare.compare(self.value, right, self.name, EXACT, mistakes, ordered)

    def one_of(
        self, options: Iterable[Any], *, rtol: float = 1e-5, mistakes: Mistakes = ()
    ) -> None:
        options = list(options)
        value, tolerance = coerce.as_data(self.value, options[0]), Tolerance(rtol)
        faults = [compare.difference(value, each, self.name, tolerance) for each in options]
        if all(faults):
            doubtful = (at for at, fault in enumerate(faults) if fault and fault.verdict.review)
            compare.compare(value, options[next(doubtful, 0)], self.name, tolerance, mistakes)

    def close_up_to_sign(self, right: Any, *, rtol: float = 1e-5, atol: float = 0.0) -> None:
        """Do `close_to`, but let any column be negated, as principal components may be."""
        found, wanted = coerce.as_numbers(self.value), np.asarray(copy_of(right), float)
        if found is not None and found.shape == wanted.shape:
            wanted = wanted * np.where(np.sum(found * wanted, axis=0) < 0, -1, 1)
        self.close_to(wanted, rtol=rtol, atol=atol)

    def groups_like(self, labels: Any) -> None:
        """Require labels that put the same items together, whatever each group is called."""
        value = coerce.as_data(self.value, labels)
        coerce.require_readable(value, self.name)
        if isinstance(value, dict | set):
            raise Unsure(sentence(f"{self.name} is not a label for each item, but may be right."))
        found, right = (np.ravel(copy_of(each)).tolist() for each in (value, labels))
        if len(found) != len(right):
            raise coerce.wrong_shape(self.name, (len(found),), (len(right),))
        groups = set(map(str, found))
        if not len(groups) == len(set(right)) == len({*zip(map(str, found), right, strict=True)}):
            reason = sentence(f"{self.name} does not put the right items together.")
            raise Wrong(reason, seen=f"{len(groups)} groups", named=False, code="other-groups")

    def avoids(self, *mistakes: Mistake, rtol: float = 1e-5) -> None:
        """Rule out wrong values that a loose tolerance would let through."""
        for mistake in mistakes:
            if not compare.difference(
                self.value, mistake.wrong_value(), self.name, Tolerance(rtol)
            ):
                raise mistake.found(shown(self.value))

    def between(self, low: Any, high: Any) -> None:
        """Require a range, for a result that is random by nature."""
        found = coerce.require_numbers(self.value, self.name, coerce.kind_of(low))
        if not np.all((low <= found) & (found <= high)):
            reason = sentence(f"{self.name} is outside the range that a right method gives.")
            raise Wrong(reason, seen=shown(self.value), named=False, code="out-of-range")

    def reaches(self, credits: Mapping[float, float], *, lower_is_better: bool = False) -> None:
        """Give the credit of the best threshold that a figure reaches, and report the figure."""
        thresholds.require_reached(self.value, self.name, credits, lower_is_better)

    def distributed_like(self, sample: Any) -> None:
        """Require as many random draws as `sample`, from the same distribution in each column."""
        from scipy.stats import ks_2samp

        right = np.asarray(copy_of(sample), float)
        found = coerce.require_numbers(self.value, self.name, "an array or list of numbers")
        if found.shape != right.shape:
            raise coerce.wrong_shape(self.name, found.shape, right.shape)
        # A right answer fails less than once in a million.
        if not np.all(ks_2samp(found, right).pvalue > 1e-6 / right[0].size):
            reason = sentence(f"{self.name} does not follow the distribution that was asked for.")
            seen = f"mean {found.mean():.4g}, from {found.min():.4g} to {found.max():.4g}"
            raise Wrong(reason, seen=seen, named=False, code="other-distribution")

    def minimises(self, *tables: Any, over: Sequence[Any], mistakes: Mistakes = ()) -> None:
        """Require a choice from `over`, a range per axis, that is lowest in one of `tables`."""
        optimum.require_best(self.value, self.name, tables, over, True, mistakes)

    def maximises(self, *tables: Any, over: Sequence[Any], mistakes: Mistakes = ()) -> None:
        optimum.require_best(self.value, self.name, tables, over, False, mistakes)

    # Printed text

    def states(self, *answers: Any, atol: float = 0.0, mistakes: Mistakes = ()) -> None:
        """Require one of these numbers, in any wording. An int is exact; a float may be rounded."""
        printed.require_stated(self.value, list(map(printed.plain_number, answers)), atol, mistakes)

    def prints_like(self, text: str, *, words: bool = False, tables: bool = True) -> None:
        """Require the reference's numbers in order, its `tables`, and perhaps its `words`."""
        printed_like.require_like(self.value, text, words, tables)

    # Models and functions

    def is_model(self, *classes: str, **params: Any) -> Model:
        """Require a fitted estimator of one of these classes, in a pipeline too. Give it."""
        return models.require_model(self.value, self.name, classes, params)

    def is_like(self, model: Any) -> None:
        """Require the classes, settings and training data of a model of the reference's."""
        likeness.require_like(self.value, self.name, model)

    def fitted_on(self, table: Any, *, mistakes: Mistakes = ()) -> None:
        """Require a model fitted on these rows, in any order. Mistakes are other tables."""
        models.require_fitted_on(self.value, self.name, table, mistakes)

    def is_fitted_on(self, table: Any) -> bool:
        try:
            self.fitted_on(table)
        except Wrong:
            return False
        return True

    def has_learnt(self, table: Any, labels: Any, *, at_least: float) -> None:
        """Require a classifier that gets this share of its training labels right."""
        models.require_learnt(self.value, self.name, table, labels, at_least)

    def agrees_with(
        self,
        function: Callable[..., Any],
        inputs: Iterable[Any],
        *,
        rtol: float = 1e-5,
        atol: float = 0.0,
        ordered: bool | None = None,
        also: Sequence[Callable[..., Any]] = (),
        mistakes: Mistakes = (),
    ) -> None:
        """Require the results of `function` on each tuple of arguments. Mistakes are functions.

        `also` holds functions that are as good, such as one built on the student's earlier one.
        """
        rights, tolerance = (function, *also), Tolerance(rtol, atol)
        functions.require_agreement(
            self.value, self.name, rights, inputs, tolerance, mistakes, ordered
        )

    # The record of fits

    def never_fitted_on(self, table: Any, what: str = "the test set") -> None:
        models.require_never_fitted_on(self.value, table, what)

    def applied_to(self, table: Any, what: str = "the test set") -> None:
        """Require that a model was asked about these rows, which tells a result from a guess."""
        models.require_applied_to(self.value, table, what)

    def cross_validates(
        self,
        table: Any,
        labels: Any,
        *,
        grid: Mapping[str, Any],
        k: int,
        loss: folds.Loss = folds.count_errors,
    ) -> folds.Search | None:
        """Require sound k-fold cross-validation of every cell of `grid`, on any folds.

        Returns the losses on the student's own folds, or None if no such search was recorded.
        A person is then asked, unless the check goes on to expect something else.
        """
        search = folds.rebuild_search(self.value, table, labels, grid, k, loss)
        if search is None and (attempt := current_attempt()):
            attempt.not_seen = "No cross-validation of the settings that were asked for was seen."
        return search


for _name, _method in inspect.getmembers(Expectation, inspect.isfunction):
    if not _name.startswith("_"):
        setattr(Expectation, _name, with_credit_rules(_method))
