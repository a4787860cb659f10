"""Keeps the libraries' thread pools out of the way of ours, which also makes sums repeatable."""

from collections.abc import Iterator
from contextlib import contextmanager

import cv2
import torch


@contextmanager
def own_threads() -> Iterator[None]:
    before = torch.get_num_threads(), cv2.getNumThreads()
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before[0])
        cv2.setNumThreads(before[1])
