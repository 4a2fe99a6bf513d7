"""Biographies in which the labeller marks a scholar's attributes, for `profiling`."""

from bisect import bisect_left, bisect_right
from collections import Counter
from typing import Any

from pydantic import StrictInt

from oag.benchmarks.reading import validate_as
from oag.benchmarks.sampling import hashed_id, seeded_hash
from oag.benchmarks.tasks.biographies import Span
from oag.errors import InputError
from oag.graph.lake.layout import Json
from oag.labelling.agreement import Answers, span_agreement
from oag.labelling.items import Item, Quotes
from oag.labelling.questions import Line, Option, Question
from oag.labelling.sampler import Sampler
from oag.labelling.strategies.base import Answered, Drawn, Export, Exportable
from oag.labelling.texts import read_texts

ATTRIBUTES = {
    "gender": Line("Gender", "A word that shows it, such as the first he or she"),
    "birthday": Line("Date of birth"),
    "birth_place": Line("Place of birth"),
    "title": Line("Position", "The present one, such as Associate Professor"),
    "work_for": Line("Employer", "The present one"),
    "highest_education": Line("Highest degree"),
    "education": Line("Education", "Studies and degrees, with their places and years"),
    "work_record": Line("Work experience", "Jobs, with their places and years"),
    "take_office": Line("Service", "A role in a society, a journal or a committee"),
    "honorary_title": Line("Honorary title"),
    "awards": Line("Award"),
    "research_interests": Line("Research interest"),
}
"""The twelve attributes of Scholar-XL, by the names that its files use."""


class Biographies(Exportable):
    """A random sample of the user's texts, since the graph has no biographies."""

    name, title, task, needs_texts = "biographies", "Biographies", "profiling", True
    description = "Mark the words of a biography that give each of the scholar's attributes. Spans may overlap."
    sampling = "biographies that a user supplied"
    requirement = "a biography: paste some, with a blank line after each"

    def draw(self, sampler: Sampler) -> Drawn:
        texts = sorted(read_texts(sampler.texts), key=lambda text: seeded_hash(sampler.seed, text.text))
        for text in texts[: sampler.size]:
            yield {"text": text.text, "tokens": text.tokens}, Quotes(text=text.text)

    def question(self, item: Item) -> Question:
        options = [Option(*attribute) for attribute in ATTRIBUTES.items()]
        return Question(item.key, "Mark the scholar's attributes.", "spans", [], options, item.data["text"])

    def check_answer(self, question: Question, value: object) -> Any:
        try:
            spans = validate_as(value, list[tuple[StrictInt, StrictInt, str]])
        except ValueError:
            raise InputError("the answer must be a list of spans, each [start, end, attribute]") from None
        for start, end, attribute in spans:
            if attribute not in ATTRIBUTES:
                raise InputError(f"a span's attribute must be one of: {', '.join(ATTRIBUTES)}")
            if not 0 <= start < end <= len(question.text) or question.text[start:end].isspace():
                raise InputError(f"the span from {start} to {end} does not mark any words of the text")
        return list(map(list, sorted(set(spans))))

    def agreement(self, answered: Answered) -> dict[str, float]:
        return span_agreement(_token_spans(item, answers) for item, answers in answered if len(answers) > 1)

    def make_row(self, item: Item, answers: Answers, export: Export) -> Json | None:
        votes = Counter(span for spans in _token_spans(item, answers) for span in spans)
        spans = sorted(span for span, count in votes.items() if 2 * count > len(answers))
        export.left_out["spans without a majority"] += len(votes) - len(spans)
        if votes and not spans:  # Everyone agreeing that there are none is a label, but this is not.
            export.left_out["biographies without an agreed span"] += 1
            return None
        export.metadata["types"] = sorted(ATTRIBUTES)
        tokens = [item.data["text"][start:end] for start, end in item.data["tokens"]]
        return {"doc_id": hashed_id(export.seed, item.key), "tokens": tokens, "spans": spans}


def _token_spans(item: Item, answers: Answers) -> list[set[Span]]:
    """Return each person's spans with positions that count tokens. A token that is partly marked is included."""
    starts, ends = zip(*item.data["tokens"], strict=True)
    return [
        {(bisect_right(ends, start), bisect_left(starts, end), attribute) for start, end, attribute in spans}
        for spans in answers.values()
    ]
