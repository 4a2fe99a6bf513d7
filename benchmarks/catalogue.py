"""The tasks, by name."""

from difflib import get_close_matches

from oag.benchmarks.sets import Set
from oag.benchmarks.task import Task
from oag.benchmarks.tasks.alignment import Affiliations, Papers, Venues
from oag.benchmarks.tasks.author_alignment import Authors
from oag.benchmarks.tasks.author_influence import AuthorInfluence
from oag.benchmarks.tasks.biographies import Biographies
from oag.benchmarks.tasks.expertise import Expertise
from oag.benchmarks.tasks.homepages import Homepages
from oag.benchmarks.tasks.ind import Ind
from oag.benchmarks.tasks.interests import Interests
from oag.benchmarks.tasks.paper_influence import PaperInfluence
from oag.benchmarks.tasks.questions import Aqa, Questions
from oag.benchmarks.tasks.recommendation import PaperRecommendation, ReviewerRecommendation
from oag.benchmarks.tasks.rnd import Rnd
from oag.benchmarks.tasks.snd import Snd
from oag.benchmarks.tasks.source_tracing import SourceTracing
from oag.benchmarks.tasks.taxonomy import Parents, Positions
from oag.benchmarks.tasks.topics import Topics
from oag.errors import InputError

TASKS: dict[str, Task] = {
    task.name: task
    for task in (
        Venues(), Affiliations(), Authors(), Papers(), Snd(), Rnd(), Ind(), Biographies(), Homepages(), Interests(),
        Topics(), Parents(), Positions(), PaperRecommendation(), ReviewerRecommendation(), Expertise(), Questions(),
        Aqa(), SourceTracing(), PaperInfluence(), AuthorInfluence(),
    )
}  # fmt: skip


def task_named(written: str) -> Task:
    if (name := written.strip().lower().replace("_", "-")) not in TASKS:
        meant = get_close_matches(name, TASKS, n=1)
        raise InputError(
            f"there is no task {written}: {f'did you mean {meant[0]}?' if meant else 'see `oag bench list`'}"
        )
    return TASKS[name]


def task_of(exam: Set) -> Task:
    if exam.card["task"] not in TASKS:
        raise InputError(f"{exam.folder} is a set of {exam.card['task']}, which this oag does not know: upgrade oag")
    return TASKS[exam.card["task"]]
