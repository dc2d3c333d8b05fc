"""Array types, and how an array is made safe to share between plugins."""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
"""A NumPy array of floats."""
Ints = NDArray[np.integer[Any]]
"""A NumPy array of integers."""
Bools = NDArray[np.bool_]
"""A NumPy array of booleans."""
_Array = TypeVar("_Array", bound=NDArray[Any])


def read_only(array: _Array) -> _Array:
    """The same array, locked against writing."""
    array.flags.writeable = False
    return array
