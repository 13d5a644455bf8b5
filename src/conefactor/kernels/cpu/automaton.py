"""A finite automaton that reads text at about a byte a cycle.

A state is a place in a 64-bit word. Each byte has a word, whose six bits at that place name the
next state, so a step is one shift and waits for no memory.
"""

import numpy as np
from numpy.typing import NDArray

from conefactor.kernels.runtime.jit import kernel

BITS = 6
NEWLINE = ord("\n")

Grammar = dict[str, dict[bytes, str]]  # for each state, the state that each of some bytes leads to


def transitions(grammar: Grammar) -> NDArray[np.uint64]:
    """Each byte's word. Place 0 is the state of having failed, and the first state is the start.

    There is room for ten states, and a tenth may lead only to the first two.
    """
    place = {state: BITS * number for number, state in enumerate(grammar, 1)}
    words = [0] * 256
    for state, moves in grammar.items():
        for characters, following in moves.items():
            for character in characters:
                words[character] |= place[following] << place[state]
    return np.array(words, np.uint64)


@kernel
def accepted_lines(text: NDArray[np.uint8], words: NDArray[np.uint64]) -> int:
    """How many lines the text has, if it leads from the start to the start; or else zero."""
    state = np.uint64(BITS)
    mask = np.uint64(2**BITS - 1)
    lines = 0
    for code in text:
        state = words[code] >> (state & mask)
        lines += code == NEWLINE
    return lines if state & mask == BITS else 0
