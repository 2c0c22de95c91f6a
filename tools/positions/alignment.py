"""Which instructions of a padded function are the original's."""

from itertools import pairwise

from tools.positions.listing import WORD, Instruction


class Alignment:
    """Instructions other than NOPs pair up in order. ptxas's own NOPs are told by their control codes."""

    def __init__(self, old: list[Instruction], new: list[Instruction]) -> None:
        """Raises ValueError unless `new` is `old` with more NOPs, as far as counting shows."""
        self._places: list[list[int]] = []  # by old instruction; several only for a NOP among its like
        old_fences, new_fences = _fences(old), _fences(new)
        if len(old_fences) != len(new_fences):
            raise ValueError("instructions other than NOPs were inserted or deleted")
        self.pairs = list(zip(old_fences[1:-1], new_fences[1:-1], strict=True))
        self.inserted = new_fences[-2] - old_fences[-2]  # the padding at the end does not count
        for (before, after), (new_before, new_after) in zip(
            pairwise(old_fences), pairwise(new_fences), strict=True
        ):
            if after - before > 1:
                own, run = old[before + 1 : after], new[new_before + 1 : new_after]
                self._places += ([new_before + 1 + at for at in places] for places in _embed(own, run))
            self._places.append([new_after])

    def is_same_instruction(self, old: int, new: int) -> bool:
        return self._are_positions(old, new) and new // WORD in self._places[old // WORD]

    def is_same_destination(self, old: int, new: int) -> bool:
        """That instruction, or NOPs inserted just ahead of it. The text's two ends stay its ends."""
        if not self._are_positions(old, new):
            return False
        if old == 0:
            return new == 0
        last = self._places[old // WORD][-1] * WORD
        is_end = old // WORD == len(self._places) - 1
        return (last if is_end else self.following(old)) <= new <= last

    def following(self, old: int) -> int:
        """The new offset right after the instruction that came before this offset."""
        return (self._places[old // WORD - 1][0] + 1) * WORD

    def _are_positions(self, old: int, new: int) -> bool:
        return old % WORD == new % WORD == 0 and 0 <= old // WORD < len(self._places)


def _fences(code: list[Instruction]) -> list[int]:
    return [
        -1,
        *(index for index, instruction in enumerate(code) if instruction.text.split()[0] != "NOP"),
        len(code),
    ]


def _embed(own: list[Instruction], run: list[Instruction]) -> list[list[int]]:
    """For each of ptxas's NOPs, where in the longer run it can be."""
    if len(run) < len(own):
        raise ValueError("a NOP of the original is missing")
    wanted, words = [nop.high_word for nop in own], [nop.high_word for nop in run]
    earliest, latest = _first_fit(wanted, words), _first_fit(wanted[::-1], words[::-1])
    if earliest is None or latest is None:  # their control codes were changed, so only their order tells
        return [list(range(number, number + len(run) - len(own) + 1)) for number in range(len(own))]
    return [
        [at for at in range(first, len(words) - from_end) if words[at] == word]
        for word, first, from_end in zip(wanted, earliest, reversed(latest), strict=True)
    ]


def _first_fit(wanted: list[str], words: list[str]) -> list[int] | None:
    places = [-1]
    try:
        for word in wanted:
            places.append(words.index(word, places[-1] + 1))
    except ValueError:
        return None
    return places[1:]
