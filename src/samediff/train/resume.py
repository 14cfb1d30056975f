"""Finding the place in a `fit` at which a model was saved."""

import dataclasses
from typing import NamedTuple

from samediff.errors import ConfigError
from samediff.train.feed import Feed


class EpochStart(NamedTuple):
    """The iteration with which the latest epoch began, and the steps in it if they were known."""

    iteration: int
    steps: int | None


def remainder(feed: Feed, iteration: int, epoch: int, start: EpochStart | None) -> Feed:
    """What is left of `feed` for a model with these counts.

    Without `start`, which not every file holds, all of the model's steps must be of this feed.
    """
    steps = feed.steps_per_epoch
    if not feed.counts_epochs:
        (done, skipped), fits = divmod(iteration, steps or 1), epoch == 0
    elif start is not None:
        done, skipped = epoch, iteration - start.iteration
        fits = skipped == 0 or (start.steps == steps and 0 < skipped <= (steps or skipped))
    elif steps is not None or iteration == 0:
        done, skipped = epoch, iteration - epoch * (steps or 0)
        fits = 0 <= skipped <= (steps or 0)  # The epoch's last step comes before its count.
    else:
        raise ConfigError(
            "`resume=True` needs the number of steps in an epoch, which this model's file does not "
            "say, but got an iterable with no length. Pass a list, or resume from a native file."
        )
    if not fits:
        raise ConfigError(
            f"`resume=True` needs a model that was saved in this same `fit`, with {steps} steps "
            f"in each epoch, but got one with {iteration} steps in {epoch} epochs. Pass the data "
            "and `batch_size` of the first call, or leave `resume` out to start a new epoch."
        )
    epochs = max(feed.epochs - done, 0)
    return dataclasses.replace(feed, epochs=epochs, skipped=skipped if epochs else 0)
