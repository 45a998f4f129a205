"""What takes a compiled program into firmware: C files, and a CMake package."""

from pathlib import Path

CMAKE_DIR = Path(__file__).with_name("cmake")
