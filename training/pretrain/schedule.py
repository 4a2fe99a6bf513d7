"""The phases of a run, and the learning rate in each step."""

from dataclasses import dataclass

from oag.training.model.model import ModelConfig
from oag.training.pretrain.settings import PRESETS, PretrainSettings

MOST_EPOCHS = 12
WARM_UP = 0.06
SHORT_SHARE = 0.9
"""Of the steps on text, as in BERT."""
SIMILARITY_RATE = 0.2
"""Of the peak learning rate."""
BORROWED_RATE = 1e-4
"""A stock BERT, or a model wider than the preset's, does not survive the preset's rate."""


@dataclass(frozen=True)
class Schedule:
    steps: dict[str, int]
    """Of `short text`, `long text`, `entities` and `similarity`, in that order."""
    short_length: int
    length: int
    batch_size: int
    learning_rate: float
    seed: int

    @property
    def total(self) -> int:
        return sum(self.steps.values())

    def start(self, phase: str) -> int:
        return sum(list(self.steps.values())[: list(self.steps).index(phase)])

    def phase(self, step: int) -> str:
        return next(name for name, count in self.steps.items() if step < self.start(name) + count)

    def positions(self, step: int) -> range:
        """The entities go on through the papers from where the text stopped. The pairs are a stream of their own."""
        step -= self.start("similarity") if self.phase(step) == "similarity" else 0
        return range(step * self.batch_size, (step + 1) * self.batch_size)

    def rate(self, step: int) -> float:
        """It rises, holds through the text, and falls over the entities. Similarity has its own rise and fall."""
        masked = self.start("similarity")
        if step >= masked:
            return SIMILARITY_RATE * self.learning_rate * _trapezium(step - masked, self.total - masked, 0)
        return self.learning_rate * _trapezium(step, masked, self.start("entities") if self.steps["entities"] else 0)


def _trapezium(step: int, steps: int, held: int) -> float:
    return trapezium(step, steps, max(1, round(WARM_UP * steps)), held)


def trapezium(step: int, steps: int, warm: float, held: int = 0) -> float:
    """A share of the peak rate: it rises for `warm` steps, stays until `held`, and falls to 0."""
    return min((step + 1) / warm, 1, (steps - step) / max(1, steps - max(warm, held)))


def peak_rate(settings: PretrainSettings, config: ModelConfig) -> float:
    preset = PRESETS[settings.preset]
    is_borrowed = config.hidden_size > preset.hidden_size or not config.pre_norm
    return settings.learning_rate or (BORROWED_RATE if is_borrowed else preset.learning_rate)


def plan(settings: PretrainSettings, config: ModelConfig, papers: int, passages: int, continues: bool) -> Schedule:
    """A month's model that `continues` the last one has had its text already."""
    preset, batch_size = PRESETS[settings.preset], settings.papers_a_step
    steps = settings.steps or max(1, min(preset.steps, MOST_EPOCHS * (papers + passages) // batch_size))
    text = round(steps * (preset.text_share if settings.text_share is None else settings.text_share))
    entities = steps if continues and (settings.steps or text == steps) else steps - text
    if continues:
        text = 0
    elif not settings.steps:
        text = min(text, MOST_EPOCHS * (passages or papers) // batch_size)
    short, length = round(SHORT_SHARE * text), min(preset.max_length, config.max_position_embeddings)
    return Schedule(
        {"short text": short, "long text": text - short, "entities": entities, "similarity": settings.similarity_steps},
        *(min(preset.short_length, length), length, batch_size),
        peak_rate(settings, config),
        settings.seed,
    )
