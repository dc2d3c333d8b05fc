"""Adam on a stack of networks, from which those that have stopped can be dropped."""

import torch
from torch import Tensor
from torch.optim.adam import adam


class StackedAdam:
    """Optimises networks × parameters in place. Adam is elementwise, so rows stay independent."""

    def __init__(self, parameters: Tensor, learning_rate: float) -> None:
        self.parameters = parameters
        self.learning_rate = learning_rate
        self._moments = [torch.zeros_like(parameters), torch.zeros_like(parameters)]
        self._steps = torch.zeros((), device=parameters.device)

    def step(self, gradient: Tensor) -> None:
        # The function rather than torch.optim.Adam, whose first use imports the compiler.
        adam(
            [self.parameters],
            [gradient],
            self._moments[:1],
            self._moments[1:],
            [],
            [self._steps],
            fused=True,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=self.learning_rate,
            weight_decay=0.0,
            eps=1e-8,
            maximize=False,
        )

    def keep(self, rows: Tensor) -> None:
        """Carry on with these networks only."""
        self.parameters = self.parameters[rows]
        self._moments = [moment[rows] for moment in self._moments]
