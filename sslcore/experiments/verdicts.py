"""What the results come to, in a sentence and in tables."""

from collections import Counter

from sslcore.experiments.records import LABELS_ONLY, RANDOM, Result
from sslcore.experiments.statistics import Estimate, Scores
from sslcore.wording import counted, percent, weakest, weakest_class

Table = list[dict[str, object]]


def comparison_verdict(results: list[Result]) -> str:
    scores = Scores(results)
    baseline = baseline_name(scores)
    if not (ranking := scores.ranking(baseline)):
        return "There is nothing to compare yet."
    best, gain = ranking[0], scores.difference(ranking[0], baseline)
    assert gain is not None
    if gain.seeds == 1:
        return f"On one seed, {best} is {points(gain)} from {baseline}; it takes more seeds to tell that from chance."
    if not gain.is_clear:
        return f"There is no clear difference between {baseline} and the best method, {best}: {points(gain)}."
    if gain.mean < 0:
        return f"Labels alone win: even the best method, {best}, is {points(gain)} from them."
    budget, ours = next(iter(scores.curve(best).items()))
    needed, most = scores.labels_to_reach(baseline, ours.mean), max(scores.curve(baseline))
    sentence = f"With {budget:,} labels, {best} reaches {ours.mean:.1%}"
    if needed is None and most > budget:
        sentence += f", which {baseline} does not match even with {most:,}"
    elif needed is not None and needed > budget:
        sentence += f", where {baseline} would need about {_roughly(needed)}"
    else:
        sentence += f", and overall it is {points(gain)} from {baseline}"
    level = [name for name in ranking[1:] if (gap := scores.difference(best, name)) and not gap.is_clear]
    return sentence + (f"; there is no clear difference between it and {' or '.join(level)}." if level else ".")


def simulation_verdict(results: list[Result]) -> str:
    scores = Scores(with_learner(results))
    if not (ranking := scores.ranking(RANDOM)):
        return "There is nothing to compare yet."
    best, gain = ranking[0], scores.difference(ranking[0], RANDOM)
    assert gain is not None
    most, target = [*scores.curve(RANDOM).items()][-1]
    needed = scores.labels_to_reach(best, target.mean)
    if gain.seeds > 1 and gain.is_clear and gain.mean < 0:
        return f"Random picks win: even the best strategy, {best}, is {points(gain)} from them."
    if needed is None or needed >= most:
        return (
            f"The best strategy, {best}, saves no labels: random picks reach {target.mean:.1%} as soon, with {most:,}."
        )
    amount = f"about {_roughly(needed)}" if needed > scores.budgets[0] else f"{needed:,.0f} or fewer"
    sentence = f"{best} reaches with {amount} labels the {target.mean:.1%} for which random picks need {most:,}"
    return sentence + ("." if gain.is_clear else f", but over the seeds that is no clear difference: {points(gain)}.")


def gain_that_remains(results: list[Result]) -> str:
    ours, alone = Scores(with_learner(results)), Scores(each for each in results if not each.uses_pool)
    ranking = ours.ranking(RANDOM)
    gains = [scores.difference(ranking[0], RANDOM) for scores in (alone, ours)] if ranking else []
    if not (gains and gains[0] and gains[1] and any(each.uses_pool for each in results)):
        return ""
    return (
        f"Over random picks, {ranking[0]} is {points(gains[0])} on average when only the labels are used, "
        f"and {points(gains[1])} when the unlabelled images are used too."
    )


def validation_verdict(results: list[Result]) -> str:
    on_test, on_validation = Scores(results), Scores(results, "validation_accuracy")
    picks = [(on_validation.best(b, s), on_test.best(b, s)) for b in on_validation.budgets for s in on_validation.seeds]
    hits = [chosen == best for chosen, best in picks if chosen and best]
    return f"The validation set picks the best method in {sum(hits)} of {len(hits)} cases." if hits else ""


def balance_verdict(results: list[Result], is_simulation: bool, classes: list[str]) -> str:
    """With uneven classes, the most accurate method may be the one that ignores the rare ones."""
    main = with_learner(results) if is_simulation else results
    scores = Scores(main, "balanced_accuracy")
    reference = RANDOM if is_simulation else baseline_name(scores)
    if not has_uneven_classes(main) or not (ranking := scores.ranking(reference)):
        return ""
    best = ranking[0]
    budget, ours = next(iter(scores.curve(best).items()))
    return (
        f"The classes are uneven. By balanced accuracy, {best} is the best against {reference}, at "
        f"{_judged(scores.difference(best, reference))}. With {budget:,} labels it reaches {percent(ours.mean)}. "
        f"{weakest_class(classes, class_table(main, classes, budget)[best])}"
    )


def has_uneven_classes(results: list[Result]) -> bool:
    return any(each.has_uneven_classes for each in results)


def findings(results: list[Result], is_simulation: bool, classes: list[str]) -> list[str]:
    """The verdict, then anything that qualifies it."""
    verdict, aside = (
        (simulation_verdict, gain_that_remains) if is_simulation else (comparison_verdict, validation_verdict)
    )
    return list(filter(None, (verdict(results), balance_verdict(results, is_simulation, classes), aside(results))))


def with_learner(results: list[Result]) -> list[Result]:
    """A simulation's results with the method that was asked for."""
    return [each for each in results if each.uses_pool] or results


def baseline_name(scores: Scores) -> str:
    return next((name for name in scores.names if name.startswith(LABELS_ONLY)), LABELS_ONLY)


def points(gap: Estimate) -> str:
    return f"{100 * gap.mean:+.1f}" + (f" ± {100 * gap.half_width:.1f}" if gap.seeds > 1 else "") + " points"


def summary_table(results: list[Result], is_simulation: bool, classes: list[str]) -> Table:
    """A row for each name and budget. Accuracies are in percent."""
    main = with_learner(results) if is_simulation else results
    scores, balanced, seconds = (Scores(main, figure) for figure in ("accuracy", "balanced_accuracy", "seconds"))
    alone, validation = Scores(r for r in results if not r.uses_pool), Scores(main, "validation_accuracy")
    reference = RANDOM if is_simulation else baseline_name(scores)
    rows: Table = []
    for budget in scores.budgets:
        by_class = class_table(main, classes, budget) if has_uneven_classes(main) else None
        for name in scores.names:
            if (ours := scores.at(name, budget)) is None:
                continue
            gain = None if name == reference else scores.difference(name, reference, budget)
            timing = seconds.at(name, budget)
            row: dict[str, object] = {
                "Strategy" if is_simulation else "Method": name,
                "Labels": budget,
                "Seeds": ours.seeds,
            }
            row |= {
                "Accuracy": _percent(ours),
                "95% interval ±": round(100 * ours.half_width, 1) if ours.seeds > 1 else None,
            }
            row |= {"Balanced": _percent(balanced.at(name, budget))}
            if by_class is not None:
                lowest = weakest(classes, by_class.get(name, []))
                row["Weakest class"] = lowest and f"{lowest[1]}: {percent(lowest[0])}"
            row |= {"Labels only": _percent(alone.at(name, budget))} if is_simulation else {}
            row |= {"Validation": _percent(validation.at(name, budget))} if validation.names else {}
            row |= {f"Against {reference}": _judged(gain), "Seconds": timing and round(timing.mean, 1)}
            rows.append(row)
    return rows


def savings_table(results: list[Result]) -> Table:
    rows: Table = []
    for uses_pool in (True, False):
        scores = Scores(each for each in results if each.uses_pool == uses_pool)
        for name in scores.ranking(RANDOM):
            most, target = [*scores.curve(RANDOM).items()][-1]
            needed = scores.labels_to_reach(name, target.mean)
            rows.append(
                {
                    "Strategy": name,
                    "Learning from": "labels and the pool" if uses_pool else LABELS_ONLY,
                    f"Random's accuracy at {most:,}": _percent(target),
                    "Labels to reach it": needed and round(needed),
                    "Labels saved": needed and f"{1 - needed / most:.0%}",
                }
            )
    return rows


def class_table(results: list[Result], classes: list[str], budget: int) -> dict[str, list[float | None]]:
    """By name, the mean accuracy on each class."""
    names = dict.fromkeys(each.name for each in results if each.budget == budget and each.class_accuracy)
    table = {}
    for name in names:
        own = [r.class_accuracy for r in results if (r.name, r.budget) == (name, budget) and r.class_accuracy]
        means = (Estimate.of([each[label] for each in own if each[label] is not None]) for label in range(len(classes)))  # type: ignore[misc]
        table[name] = [each and each.mean for each in means]
    return table


def _percent(estimate: Estimate | None) -> float | None:
    return round(100 * estimate.mean, 1) if estimate else None


def _judged(gain: Estimate | None) -> str:
    return "" if gain is None else points(gain) + ("" if gain.is_clear else ": no clear difference")


def _roughly(labels: float) -> str:
    return f"{float(f'{labels:.2g}'):,.0f}"


def failures(results: list[Result]) -> list[str]:
    """A sentence for each name and cause."""
    counts = Counter((each.name, each.error) for each in results if each.error)
    return [f"{name} failed in {counted(count, 'trial')}. {error}" for (name, error), count in counts.items()]
