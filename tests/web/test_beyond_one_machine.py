"""The site on two Dask workers, and on PostgreSQL where GRADER_TEST_DATABASE is set."""

import json
from contextlib import nullcontext

import pytest
from databases import SERVER, empty_postgresql
from served_course import running_site
from tiny_course import answer, report

from grader.grading.pipeline import grade_submission
from grader.model.submission import Student, Submission, Work
from grader.store import json_files

pytestmark = pytest.mark.slow
distributed = pytest.importorskip("distributed")

WORK = {
    "ada": answer({1: "centred = values"}),
    "bo": answer({2: "def spread(numbers):\n    return np.max(numbers)"}),
    "cy": answer(),
}


def test_the_marks_are_those_of_this_machine(tmp_path):
    shape = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    with (
        empty_postgresql() if SERVER else nullcontext("") as database,
        distributed.LocalCluster(**shape) as cluster,
        running_site(tmp_path, scheduler=cluster.scheduler_address, database=database) as site,
    ):
        visitors = {own: site.visitor(own) for own in WORK}
        receipts = {own: visitors[own].hand_in(work) for own, work in WORK.items()}
        site.settle()
        assert "Score: 3 of 3" in visitors["bo"].feedback(receipts["bo"])["text"]
        assert sum(cluster.scheduler.task_prefixes["grade_on_worker"].state_counts.values()) > 0
        assert (tmp_path / "results/.site/site.sqlite").exists() != bool(database)
        with site.desk.version.engines() as engines:
            for own, content in WORK.items():
                work = Submission(Student(own), lambda content=content: Work("tiny.ipynb", content))
                here = json_files.compact(grade_submission(engines.official, work))
                assert report(site.results, own)["questions"] == json.loads(here)["questions"]
