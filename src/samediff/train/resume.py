"""Finding the place in a `fit` at which a model was saved, from its two counters alone."""

import dataclasses

from samediff.errors import ConfigError
from samediff.train.feed import Feed


def remainder(feed: Feed, iteration: int, epoch: int) -> Feed:
    """What is left of `feed` for a model that has had its first `iteration` steps."""
    steps = feed.steps_per_epoch
    if not feed.counts_epochs:
        done, skipped, fits = iteration, 0, epoch == 0
    elif steps is not None:
        done, skipped = epoch, iteration - epoch * steps
        fits = 0 <= skipped <= steps  # The epoch's last step comes before its count.
    else:
        raise ConfigError(
            "`resume=True` needs the number of batches in an epoch, but got an iterable with no "
            "length. Pass a list, or give its class a __len__."
        )
    if not fits:
        raise ConfigError(
            f"`resume=True` needs a model whose every step came from this same `fit`, at {steps} "
            f"in each epoch, but got one with {iteration} steps in {epoch} epochs. Pass the data "
            "and `batch_size` of the first call, or leave `resume` out to start a new epoch."
        )
    epochs = max(feed.epochs - done, 0)
    return dataclasses.replace(feed, epochs=epochs, skipped=skipped if epochs else 0)
