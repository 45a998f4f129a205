"""Decodes weight streams from stdin to stdout. Each message is a 32-bit length and that many bytes.

It is a script, run in a process of its own, because Vela's decoder ends the process on a damaged stream.
"""

import os
import sys
from array import array

if __name__ == "__main__":
    from ethosu import mlw_codec

    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    while length := sys.stdin.buffer.read(4):
        weights = array("h", mlw_codec.decode(bytearray(sys.stdin.buffer.read(int.from_bytes(length, "little")))))
        answers.write((2 * len(weights)).to_bytes(4, "little") + weights.tobytes())
        answers.flush()
