"""Decide what to check of each answer, and hand each result to the drafter of its kind."""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from grader.authoring.drafting.claims import Claim, DraftedCheck, DraftedQuestion, quoted
from grader.authoring.drafting.evidence import (
    Evidence,
    in_single_precision,
    is_data,
    is_object,
    names_in_text,
    passes,
)
from grader.authoring.drafting.freedom import (
    ABOUT_THE_FITS,
    OTHER_FIT,
    RANDOM,
    UNSTABLE,
    draws,
    freedoms_in,
    with_other_seeds,
)
from grader.authoring.drafting.functions import FunctionDrafter
from grader.authoring.drafting.mistakes import is_small, mutated_code, named_mistakes
from grader.authoring.drafting.models import is_model, model_claims, object_claim
from grader.authoring.drafting.output import ASKS_TO_PRINT, plot_claims, printed_claim
from grader.authoring.drafting.questions import Question
from grader.authoring.drafting.rules import rules_in
from grader.authoring.drafting.spelling import Speller
from grader.authoring.drafting.values import choice_claim, layout_claims, value_claim
from grader.authoring.mutants import Mutant
from grader.checks.expectation import expect
from grader.checks.plots.ink import has_ink
from grader.notebook.global_names import defined_names, imported_names
from grader.notebook.statements import tree_of, words
from grader.protocol.messages import RANDOM_STATE

SEEDS = (101, 202, 303, 404)
_UNNAMED = "The task does not say what form the result takes."


class AnswerDrafter:
    def __init__(
        self, evidence: Evidence, questions: Sequence[Question], mutants: Sequence[Mutant]
    ) -> None:
        self._evidence, self._mutants, self.speller = evidence, mutants, Speller(evidence)
        self._functions = FunctionDrafter(evidence, self.speller, mutants)
        answers = (each for each in questions if not each.is_written)
        defined = {name for each in answers for name in defined_names(evidence.code(each))}
        self._calls = evidence.calls_of(sorted(defined)) if defined else {}

    def draft(self, question: Question) -> DraftedQuestion:
        drafted = DraftedQuestion(question)
        if question.is_written:
            return drafted
        freedoms = dict(freedoms_in(question))
        doubt, detail = next(iter(freedoms.items()), ("", ""))
        if question.owner:
            self._add_function(drafted, question.owner, doubt)
        else:
            self._add_results(drafted, doubt)
            drafted.rests_on_fits &= freedoms.keys() <= {*ABOUT_THE_FITS}
        if not drafted.checks and not drafted.notes:
            drafted.notes.append("It leaves no result that can be compared.")
        if any(claim.doubt == doubt for check in drafted.checks for claim in check.claims):
            drafted.notes += [detail] * (detail != doubt)
        subject = question.owner or next(iter(self._named(question)), "")
        for rule, line in dict(rules_in(question, subject)).items() if drafted.checks else ():
            drafted.notes.append(f"The task seems to ask for {rule}: see the comment in the check.")
            drafted.suggestions.append(line)
        return drafted

    def _add_function(self, drafted: DraftedQuestion, name: str, doubt: str) -> None:
        """Check a function by calling it or, failing that, by what given code makes of it."""
        calls, evidence = self._calls.get(name.partition(".")[0], []), self._evidence
        if self._functions.add(drafted, name, calls, doubt):
            return
        outcomes = evidence.dependencies.outcomes[drafted.question.positions[-1]]
        claims = [
            value_claim(key, value, "", [], [])
            for key, at in outcomes.items()
            if _is_result_of(name, key, evidence.plan.steps[at].source)
            if (value := evidence.value(key, at)) is not None and is_data(value)
        ]
        _add(drafted, name, claims, RANDOM if draws(drafted.question.code) else doubt)
        if claims:
            drafted.checks[-1].is_hidden = True  # `feedback()` cannot see what later cells make.
            drafted.notes.append(f"`{name}` is tried only as given code calls it.")
        elif calls:
            drafted.notes.append(f"`{name}` returns nothing to compare, or cannot be called again.")
        else:
            drafted.notes.append(f"The reference never calls `{name}`. Add an example call.")

    def _add_results(self, drafted: DraftedQuestion, doubt: str) -> None:
        question, evidence = drafted.question, self._evidence
        view, named = evidence.view(question), self._named(question)
        plots = [plot for plot in view.plots if has_ink(plot)] if passes(lambda: view.plots) else []
        printed = printed_claim(evidence, question)
        is_asked = bool(ASKS_TO_PRINT.search(question.prose))
        if printed and is_asked and all(self._is_only_printed(question, n) for n in named):
            named = []
        unnamed = [
            n for n in self._results(question) if self._readers(question, n) and n not in named
        ]
        is_shown = plots or (
            printed and re.search(r"\d", view.printed) and "fit(" not in question.code
        )
        if not (named or unnamed or is_shown or (printed and is_asked)):
            unnamed = self._results(question)[-1:]
        values = {name: view[name] for name in (*named, *unnamed)}
        reseeded = self._reseeded(question, [name for name in values if is_data(values[name])])
        if reseeded and draws(question.code):
            doubt = RANDOM  # Even with a given seed, numbers can be drawn in another order.
        has_fits = passes(lambda: view.fits) and view.fits.has_a_fitted_model
        if has_fits:
            # No check sees the settings of a model that only the answer knows of.
            doubt = doubt or OTHER_FIT * (not any(map(is_model, values.values())))
            drafted.rests_on_fits = not (unnamed or defined_names(question.code) & values.keys())
        for name in sorted(defined_names(question.code) & values.keys()):
            self._add_function(drafted, name, doubt or _UNNAMED * (name in unnamed))
            del values[name]
        last = evidence.span(question).steps[-1]
        # A cell that only shows something may be the answer, and those before it its setting.
        ends_in_showing = evidence.recording.printed(last).strip() and not (
            plots or evidence.recording.steps[last].values
        )
        is_printing = printed and (is_asked or ends_in_showing)
        # What is shown anyway is evidence enough from a student who chose other names.
        spare = [name for name in unnamed if name in values and (is_shown or is_printing)]
        claims, optional = list[Claim](), list[Claim]()
        for name, claim in self._claims(question, values, reseeded, bool(has_fits and doubt)):
            claim.doubt = claim.doubt or _UNNAMED * (name in unnamed)
            if name in spare:
                optional.append(_only_if(f"{quoted(name)} in student", claim, "if it is set"))
            else:
                claims.append(claim)
        if printed and optional and not (plots or is_printing):
            lacking = " or ".join(f"{quoted(name)} not in student" for name in spare)
            claims += [*optional, _only_if(lacking, replace(printed, doubt=_UNNAMED), "otherwise")]
            optional = []
        _add(drafted, "_".join(list(values)[:2]), claims, doubt)
        if plots:
            claims_of_plots = plot_claims(question, plots, "student.plots", "solution.plots")
            _add(drafted, "plot", list(claims_of_plots), "")
        if printed and (is_printing or not drafted.checks):
            varies = any(not passes(expect(run[""]).equals, reseeded[0][""]) for run in reseeded)
            _add(drafted, "printed", [printed], RANDOM if varies else doubt)
        if drafted.checks:
            drafted.checks[-1].claims += optional
            drafted.new_names += unnamed

    def _claims(
        self,
        question: Question,
        values: dict[str, Any],
        reseeded: list[dict[str, Any]],
        has_open_fits: bool,
    ) -> Iterator[tuple[str, Claim]]:
        evidence = self._evidence
        data = {name: value for name, value in values.items() if is_data(value)}
        if choice := choice_claim(evidence, question, data):
            yield next(iter(data)), choice
            data = {}
        rounded = None
        if data and not has_open_fits:  # Other fits go to a person anyway, and none is cached.
            rounded = evidence.rerun(question, data, change=in_single_precision)
        is_short = any(map(is_small, data.values())) and not reseeded
        codes = mutated_code(evidence, question, self._mutants) if is_short else []
        outcomes = [(fault, evidence.rerun(question, data, code=code)) for fault, code in codes]
        for name, value in values.items():
            before = evidence.value(name, evidence.span(question).steps[0] - 1)
            if name in data and before is not None and passes(expect(before).close_to, value):
                yield from ((name, claim) for claim in layout_claims(name, before, value))
            elif name in data:
                single = [rounded[name]] if rounded and not reseeded else []
                claim = value_claim(name, value, question.code, [r[name] for r in reseeded], single)
                own = [(fault, run[name]) for fault, run in outcomes if run]
                if mistakes := is_small(value) and named_mistakes(value, own):
                    listed = [f"    {each}," for each in mistakes]
                    claim.lines = [f"{claim.lines[0][:-1]}, mistakes=[", *listed, "])"]
                yield name, claim
            elif is_model(value):
                settings, fit = model_claims(evidence, question, name, self._is_random(question))
                yield from ((name, claim) for claim in (*settings, *fit))
            elif is_object(value) and (about := object_claim(evidence, question, name)):
                yield name, about

    def _results(self, question: Question) -> list[str]:
        """List the variables that an answer sets and that can be judged, in the code's order."""
        evidence, span = self._evidence, self._evidence.span(question)
        code = evidence.code(question)
        changed = {name for at in span.steps for name in evidence.recording.steps[at].values}
        changed -= imported_names(code) | _loop_variables(code)
        found = []
        for name in dict.fromkeys(word for word in re.findall(r"\w+", code) if word in changed):
            value = evidence.value(name, span.steps[-1])
            is_known = is_data(value) or is_model(value) or name in defined_names(code)
            if value is not None and (is_known or object_claim(evidence, question, name)):
                found.append(name)
        return found

    def _named(self, question: Question) -> list[str]:
        """List the results that the task names, that given code reads, or that it sets to None."""
        told = names_in_text(question.prose) | {*re.findall(r"(\w+) = None", question.task)}
        steps = self._evidence.plan.steps
        return [
            name
            for name in self._results(question)
            if name in told
            or re.search(rf"\b{name}\(|\bfunction,? {name}\b", question.prose)
            or any(steps[at].given for at in self._readers(question, name))
        ]

    def _readers(self, question: Question, name: str) -> list[int]:
        """List the later steps that read what an answer left in a variable."""
        evidence, span = self._evidence, self._evidence.span(question)
        found = []
        for at in range(span.steps[-1] + 1, span.within.stop):
            found += [at] * (name in evidence.needed[at])
            if name in evidence.recording.steps[at].values or re.search(
                rf"(?m)^{re.escape(name)} *=[^=]", evidence.plan.steps[at].source
            ):
                break
        return found

    def _is_only_printed(self, question: Question, name: str) -> bool:
        view = self._evidence.view(question)
        return not self._readers(question, name) and passes(expect(view.printed).states, view[name])

    def _is_random(self, question: Question) -> bool:
        evidence, code = self._evidence, question.code
        effects = (
            evidence.recording.steps[at].side_effects for at in evidence.span(question).steps
        )
        has_seed = with_other_seeds(code, question, SEEDS[0]) != code
        return has_seed or draws(code) or any(RANDOM_STATE in e for e in effects)

    def _reseeded(self, question: Question, names: list[str]) -> list[dict[str, Any]]:
        """Run an answer that draws random numbers with other seeds, while its results vary."""
        evidence, runs = self._evidence, list[dict[str, Any]]()
        for seed in SEEDS if self._is_random(question) else ():
            code = with_other_seeds(evidence.code(question), question, seed)
            run = evidence.rerun(question, names, code=code, seed=seed)
            runs.append(run or dict.fromkeys([*names, ""], seed))
            # Two counts may agree by chance, but two large results hardly do.
            is_enough = len(runs) == (len(SEEDS) if any(map(is_small, runs[0].values())) else 2)
            if is_enough and all(passes(expect(each).equals, runs[0]) for each in runs):
                return runs if draws(question.code) else []
        return runs


def _add(drafted: DraftedQuestion, name: str, claims: list[Claim], doubt: str) -> None:
    for claim in claims:
        # What the task leaves open is the likelier cause of a difference.
        claim.doubt = doubt if doubt and claim.doubt == UNSTABLE else claim.doubt or doubt
    drafted.checks += [DraftedCheck(name, claims, claims[0].what)] if claims else []


def _only_if(condition: str, claim: Claim, in_words: str) -> Claim:
    def guarded(lines: list[str]) -> list[str]:
        return [f"if {condition}:", *(f"    {line}" for line in lines)]

    exact = claim.exact and guarded(claim.exact)
    return replace(claim, what=f"{claim.what} {in_words}", lines=guarded(claim.lines), exact=exact)


def _is_result_of(function: str, name: str, source: str) -> bool:
    assignments = (node for node in tree_of(source).body if isinstance(node, ast.Assign))
    own = (node for node in assignments if name in words(ast.unparse(node.targets[0])))
    return any(function in words(ast.unparse(node.value)) for node in own)


def _loop_variables(code: str) -> set[str]:
    loops = (node.target for node in ast.walk(tree_of(code)) if isinstance(node, ast.For))
    return {word for target in loops for word in words(ast.unparse(target))}
