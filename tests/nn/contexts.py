"""A `Context` for calling one setting outside a network."""

import numpy as np

from samediff import nn


class Training(nn.Context):
    """The step of training that follows `iteration` others."""

    def __init__(self, iteration=0):
        super().__init__((None,), {}, np.array([0, 7], np.uint32), {})
        self.iteration = iteration

    def _current(self, schedule):
        return np.array(schedule.value_at(self.iteration))
