"""The sentences that say what was taken from the input and what was left out."""

from shlex import quote

from shoal.readers.assemble.features import Features
from shoal.readers.assemble.sentinels import sentinel_notes
from shoal.readers.assemble.survey import Survey
from shoal.readers.infer.plan import Plan
from shoal.readers.names import listed, position_pair
from shoal.wording import counted


def _taken(plan: Plan, features: Features) -> str:
    columns = listed(features.sources if plan.layout == "long" else plan.values, most=8 if plan.layout != "rows" else 3)
    role = {"long": "values", "rows": "one curve a row", "columns": "one curve each"}[plan.layout]
    if plan.embedding:
        role = f"an embedding of {counted(plan.embedding_length, 'number')}"
    roles = [
        f"{plan.id} as the id" if plan.id else "",
        f"{' and '.join(plan.time)} as the time" if plan.time else "",
        f"{columns} as {role}",
    ]
    sentence = "Took " + "; ".join(filter(None, roles))
    if plan.is_cut and plan.layout == "long" and not (plan.id or plan.are_named) and len(features.sources) > 1:
        sentence += " of one series (--layout columns makes each a series)"
    return sentence + "."


def column_notes(survey: Survey, features: Features) -> list[str]:
    plan, notes = survey.plan, [_taken(survey.plan, features)]
    by_reason: dict[str, list[str]] = {}
    for name, reason in survey.left_out.items():
        by_reason.setdefault(reason, []).append(name)
    if by_reason:
        parts = [f"{listed(names)} ({reason})" for reason, names in by_reason.items()]
        notes.append("Left out " + "; ".join(parts[:12] + ["and more"] * (len(parts) > 12)) + ".")
    if plan.options.kind == "points" and not plan.options.lat and (pair := position_pair(plan.values)):
        options = f"--lat {quote(pair[0])} --lon {quote(pair[1])}"
        notes.append(
            f"{pair[0]} and {pair[1]} were taken as plain numbers. To find hot-spots on a map, give {options}."
        )
    if features.levels:
        total = sum(map(len, features.levels.values()))
        notes.append(f"Encoded {listed(features.levels)} as {total:,} categories.")
    unreadable = {name: found for name, found in survey.unreadable.items() if name not in survey.left_out}
    if unreadable:
        count, example = sum(count for count, _ in unreadable.values()), next(iter(unreadable.values()))[1]
        notes.append(f"Took {counted(count, 'cell')} of {listed(unreadable)} as missing: {example} is not a number.")
    if (period := plan.options.period) and plan.clock and survey.in_utc and not plan.options.timezone:
        notes.append(f"The times are in UTC, and so is each {period} (--timezone names the local zone).")
    if plan.embedding:
        return notes
    rows = survey.thinned.rows()
    if plan.layout != "long":
        return notes + sentinel_notes({"the readings": rows.ravel()})
    columns = zip(features.sources, features.select(rows).T, strict=True)
    return notes + sentinel_notes({name: column for name, column in columns if name not in features.levels})
