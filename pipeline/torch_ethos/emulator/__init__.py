"""Runs the commands of Ethos-U55 and U65 on this machine. `docs/emulator.md` says what that proves."""
