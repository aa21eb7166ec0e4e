"""A noisy neighbour: matrix products on every core, in bursts of about three seconds."""

import random
import sys
import time

import numpy as np

_MEAN_SECONDS = 3


def main() -> None:
    draws, matrix = random.Random(sys.argv[1]), np.ones((1200, 1200))
    while True:
        end = time.monotonic() + draws.expovariate(1 / _MEAN_SECONDS)
        while time.monotonic() < end:
            np.matmul(matrix, matrix)
        time.sleep(draws.expovariate(1 / _MEAN_SECONDS))


if __name__ == "__main__":
    main()
