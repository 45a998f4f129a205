"""Running a compiled program on this machine."""
