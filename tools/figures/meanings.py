"""How well the meanings agree with the committed recording of an H100."""

from collections.abc import Iterator

from tools.record.recording import read_recording
from tools.record.replay import judge, summary


def meanings() -> Iterator[str]:
    recording = read_recording()
    return summary(recording, (judge(entry, recording.seed) for entry in recording.entries))
