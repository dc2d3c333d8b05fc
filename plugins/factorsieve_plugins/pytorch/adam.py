"""Adam on a stack of networks, from which those that have stopped can be dropped."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.optim.adam import adam


def adam_step(
    parameters: Tensor,
    gradient: Tensor,
    moments: Sequence[Tensor],
    steps: Tensor,
    learning_rate: float,
) -> None:
    """Update the parameters, the two moments and the count of steps, all in place."""
    # The function rather than torch.optim.Adam, whose first use imports the compiler.
    adam(
        [parameters],
        [gradient],
        [moments[0]],
        [moments[1]],
        [],
        [steps],
        fused=True,
        amsgrad=False,
        beta1=0.9,
        beta2=0.999,
        lr=learning_rate,
        weight_decay=0.0,
        eps=1e-8,
        maximize=False,
    )


class StackedAdam:
    """Optimises networks × parameters in place. Adam is elementwise, so rows stay independent."""

    def __init__(self, parameters: Tensor, learning_rate: float) -> None:
        self.parameters = parameters
        self.learning_rate = learning_rate
        self._moments = [torch.zeros_like(parameters), torch.zeros_like(parameters)]
        self._steps = torch.zeros((), device=parameters.device)

    def step(self, gradient: Tensor) -> None:
        adam_step(self.parameters, gradient, self._moments, self._steps, self.learning_rate)

    def keep(self, rows: Tensor) -> None:
        """Carry on with these networks only."""
        self.parameters = self.parameters[rows]
        self._moments = [moment[rows] for moment in self._moments]
