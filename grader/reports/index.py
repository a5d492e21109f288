"""index.html: the class at a glance, for the instructor."""

from collections.abc import Sequence
from urllib.parse import quote

from markupsafe import Markup

from grader.reports import overview
from grader.reports.pages import templates
from grader.reports.rows import Row, questions_of


def render_index(assignment: str, rows: Sequence[Row], damaged: Sequence[str] = ()) -> str:
    totals = overview.totals(rows)
    link = Markup('<a href="feedback/{}.html">{}</a>')
    queue: dict[tuple[str, str], list[Row]] = {}
    labels: dict[str | None, str] = {each.id: each.label for each in questions_of(rows)}
    for row in rows:
        if row.queued:
            reasons = [(labels.get(each.question, ""), each.reason) for each in row.concerns]
            for reason in dict.fromkeys(reasons or [("", "A person should look at this.")]):
                queue.setdefault(reason, []).append(row)
    return (
        templates()
        .get_template("index.html")
        .render(
            title=rows[0].title if rows else assignment,
            rows=rows,
            links={row.id: link.format(quote(row.stem), row.name or row.id) for row in rows},
            totals=totals,
            bars=overview.distribution(totals.scores, totals.max_score),
            questions=overview.question_totals(rows),
            queue=sorted(queue.items(), key=lambda item: -len(item[1])),
            queued=sum(row.queued for row in rows),
            pairs=overview.similar_pairs(rows),
            damaged=damaged,
        )
    )
