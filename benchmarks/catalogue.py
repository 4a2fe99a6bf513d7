"""The tasks, by name."""

from difflib import get_close_matches

from benchmarks.sets import Set
from benchmarks.task import Task
from benchmarks.tasks.alignment import Affiliations, Papers, Venues
from benchmarks.tasks.author_alignment import Authors
from benchmarks.tasks.author_influence import AuthorInfluence
from benchmarks.tasks.biographies import Biographies
from benchmarks.tasks.expertise import Expertise
from benchmarks.tasks.homepages import Homepages
from benchmarks.tasks.ind import Ind
from benchmarks.tasks.interests import Interests
from benchmarks.tasks.paper_influence import PaperInfluence
from benchmarks.tasks.questions import Aqa, Questions
from benchmarks.tasks.recommendation import PaperRecommendation, ReviewerRecommendation
from benchmarks.tasks.rnd import Rnd
from benchmarks.tasks.snd import Snd
from benchmarks.tasks.source_tracing import SourceTracing
from benchmarks.tasks.taxonomy import Parents, Positions
from benchmarks.tasks.topics import Topics
from graph.errors import InputError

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
