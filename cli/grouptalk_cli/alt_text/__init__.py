"""The parts of `grouptalk alt`."""
