"""Plan the phases of a run, and the learning rate at each step."""

from dataclasses import dataclass

from oag.training.model.layers import ModelConfig
from oag.training.pretrain.settings import PRESETS, PretrainSettings

MAX_EPOCHS = 12
MIN_BATCH_SIZE = 32
"""A small corpus shrinks a preset's batch down to this size. Only then does it get fewer steps."""
NO_STEPS = dict.fromkeys(("short text", "long text", "entities", "similarity"), 0)
ADAPTER_RATE = 1e-3
WARM_UP_SHARE = 0.06
SIMILARITY_RATE = 0.2
"""The similarity phase's peak learning rate, as a share of the run's."""
PRETRAINED_RATE = 1e-4
"""The peak rate for a stock BERT, or a model wider than the preset's. The preset's rate would destroy it."""


@dataclass(frozen=True)
class Schedule:
    """What a run learns at each step. The field names are stored in checkpoints and manifests."""

    steps: dict[str, int]
    """The number of steps in each phase: `short text`, `long text`, `entities` and `similarity`, in that order.

    The `auto` recipe has all its steps in a phase `adapter`, which comes first.
    """
    short_length: int
    """The most tokens in an input of the short text phase. `length` is the limit in the other phases."""
    length: int
    batch_size: int
    learning_rate: float
    seed: int
    abstract_share: float = 1.0
    """The share of the papers whose abstract is read in the adapter phase."""

    @property
    def total(self) -> int:
        """The number of training steps in the whole run."""
        return sum(self.steps.values())

    def start(self, phase: str) -> int:
        """Return the first step of a phase."""
        return sum(list(self.steps.values())[: list(self.steps).index(phase)])

    def phase(self, step: int) -> str:
        """Return the phase that a step belongs to. Steps are numbered from 0."""
        return next(name for name, count in self.steps.items() if step < self.start(name) + count)

    def positions(self, step: int) -> range:
        """Return the positions, in the endless stream of shuffled training rows, of the rows that a step reads.

        The entity phase continues from where the text phases stopped. Similarity reads its own stream from the start.
        """
        step -= self.start("similarity") if self.phase(step) == "similarity" else 0
        return range(step * self.batch_size, (step + 1) * self.batch_size)

    def rate(self, step: int) -> float:
        """Return the learning rate: it warms up, stays level through the text, and decays over the entity phase.

        The similarity phase has its own warm-up and decay.
        """
        peak, steps = self.learning_rate, self.start("similarity")
        decay_start = self.start("entities") if self.steps["entities"] else 0
        if step >= steps:
            peak, step, steps, decay_start = SIMILARITY_RATE * peak, step - steps, self.steps["similarity"], 0
        return peak * rate_factor(step, steps, max(1, round(WARM_UP_SHARE * steps)), decay_start)


def rate_factor(step: int, steps: int, warm_up: float, decay_start: int = 0) -> float:
    """Return the share of the peak learning rate at `step`, of `steps` in all.

    It rises linearly for `warm_up` steps, stays at 1 until `decay_start`, and then falls linearly towards 0.
    """
    return min((step + 1) / warm_up, 1, (steps - step) / max(1, steps - max(warm_up, decay_start)))


def peak_rate(settings: PretrainSettings, config: ModelConfig, batch_size: int) -> float:
    """Return the peak learning rate: the user's, or else a default that suits the model and the batch."""
    if settings.learning_rate or settings.is_auto:
        return settings.learning_rate or ADAPTER_RATE
    preset = PRESETS[settings.preset]
    if config.hidden_size > preset.hidden_size or not config.pre_norm:
        return PRETRAINED_RATE
    shrinkage = 1 if settings.batch_size else batch_size / preset.batch_size
    return max(PRETRAINED_RATE, preset.learning_rate * shrinkage**0.5)


def plan_schedule(
    settings: PretrainSettings, config: ModelConfig, papers: int, passages: int, continues: bool, ranks: int = 1
) -> Schedule:
    """Divide the steps among the phases, for a corpus with these numbers of papers and passages.

    Unless the user sets them, the batch and then the steps are limited to `MAX_EPOCHS`. A model that `continues` from
    an earlier month's skips the text phases.
    """
    preset, rows = PRESETS[settings.preset], MAX_EPOCHS * (papers + passages)
    fitting_size = max(MIN_BATCH_SIZE, ranks, rows // (settings.steps or preset.steps))
    batch_size = settings.batch_size or min(preset.batch_size, fitting_size)
    steps = settings.steps or max(1, min(preset.steps, rows // batch_size))
    text_steps = round(steps * (preset.text_share if settings.text_share is None else settings.text_share))
    # A continued model gets all the steps that the user set, or else only the entity phase's share, if it has one.
    entity_steps = steps if continues and (settings.steps or text_steps == steps) else steps - text_steps
    if continues:
        text_steps = 0
    elif not settings.steps:
        text_steps = min(text_steps, MAX_EPOCHS * (passages or papers) // batch_size)
    short_steps = round((1 - settings.long_share) * text_steps)
    phases = {"short text": short_steps, "long text": text_steps - short_steps}
    phases |= {"entities": entity_steps, "similarity": settings.similarity_steps}
    length = min(preset.max_length, config.max_position_embeddings)
    short_length = min(preset.short_length, length)
    return Schedule(phases, short_length, length, batch_size, peak_rate(settings, config, batch_size), settings.seed)
