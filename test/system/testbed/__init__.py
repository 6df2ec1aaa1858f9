"""Machines that tests may do anything to: each runs a shell script and gives back its files."""

from .arm64 import Arm64Guest
from .container import Container
from .guest import DebianGuest

__all__ = ["Arm64Guest", "Container", "DebianGuest"]
