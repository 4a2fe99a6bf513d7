"""The list of all tasks, and look-ups in it."""

from difflib import get_close_matches

from oag.benchmarks.sets import BenchmarkSet
from oag.benchmarks.task import Task
from oag.benchmarks.tasks.alignment import AffiliationAlignment, PaperAlignment, VenueAlignment
from oag.benchmarks.tasks.author_alignment import AuthorAlignment
from oag.benchmarks.tasks.author_influence import AuthorInfluence
from oag.benchmarks.tasks.biographies import BiographyProfiling
from oag.benchmarks.tasks.expertise import ReviewerExpertise
from oag.benchmarks.tasks.homepages import SearchProfiling
from oag.benchmarks.tasks.ind import Ind
from oag.benchmarks.tasks.interests import Interests
from oag.benchmarks.tasks.paper_influence import PaperInfluence
from oag.benchmarks.tasks.questions import Aqa, QuestionAnswering
from oag.benchmarks.tasks.recommendation import PaperRecommendation, ReviewerRecommendation
from oag.benchmarks.tasks.rnd import Rnd
from oag.benchmarks.tasks.snd import Snd
from oag.benchmarks.tasks.source_tracing import SourceTracing
from oag.benchmarks.tasks.taxonomy import Taxonomy, TaxonomyPositions
from oag.benchmarks.tasks.topics import PaperTopics
from oag.errors import InputError

TASKS: dict[str, Task] = {
    task.name: task()
    for task in (
        VenueAlignment, AffiliationAlignment, AuthorAlignment, PaperAlignment, Snd, Rnd, Ind, BiographyProfiling,
        SearchProfiling, Interests, PaperTopics, Taxonomy, TaxonomyPositions, PaperRecommendation,
        ReviewerRecommendation, ReviewerExpertise, QuestionAnswering, Aqa, SourceTracing, PaperInfluence,
        AuthorInfluence,
    )
}  # fmt: skip


def task_named(text: str) -> Task:
    """Return the task that a user named, in any case and with `_` or `-`."""
    if (name := text.strip().lower().replace("_", "-")) not in TASKS:
        similar = get_close_matches(name, TASKS, n=1)
        advice = f"did you mean {similar[0]}?" if similar else "see `oag bench list`"
        raise InputError(f"there is no task {text}: {advice}")
    return TASKS[name]


def task_of(benchmark: BenchmarkSet) -> Task:
    """Return the task whose data a set contains."""
    if (name := benchmark.manifest["task"]) not in TASKS:
        raise InputError(f"{benchmark.folder} is a set of {name}, which this oag does not know: upgrade oag")
    return TASKS[name]
