import pytest
import torch

from oag.errors import InputError
from oag.training.inference.fine_tuning import train_epochs


def train(scores, gradient=-1.0, **options):
    """Train one weight that counts the epochs. Return the epoch that was kept, and the number of scores left unread."""
    model, remaining = torch.nn.Linear(1, 1, bias=False), iter(scores)
    torch.nn.init.zeros_(model.weight)
    optimiser = torch.optim.SGD(model.parameters(), 1.0)
    train_epochs(model, optimiser, lambda: [gradient * model.weight.sum()], remaining.__next__, 5, **options)
    return model.weight.item(), len(list(remaining))


def test_the_latest_of_the_best_epochs_is_kept_unless_the_earliest_is_wanted():
    assert train([1, 3, 2, 3, 0]) == (4, 0)
    assert train([1, 3, 2, 3, 0], keep_earliest=True) == (2, 0)


def test_training_stops_when_the_score_no_longer_improves():
    assert train([3, 2, 1, 9, 9], patience=2) == (1, 2)


def test_the_last_epoch_is_always_scored():
    assert train([1, 2, 3], every=2) == (5, 0)


def test_divergence_is_reported_with_the_rate():
    with pytest.raises(InputError, match="diverged at a learning rate of 1:"):
        train([], gradient=float("nan"))
