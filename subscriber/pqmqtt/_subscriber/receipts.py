"""What goes back to the devices for the frames of a commit: receipts, and replies to probes."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from pqmqtt._protocol import body
from pqmqtt._protocol.receiver import Accepted, Receiver


def answers(receiver: Receiver, frames: Sequence[Accepted]) -> Iterator[tuple[str, bytes | None]]:
    """Replies go last, since a device takes one as its cue to resend what has no receipt."""
    samples: defaultdict[str, list[tuple[int, int]]] = defaultdict(list)
    gaps: defaultdict[str, list[body.Gap]] = defaultdict(list)
    for frame in frames:
        if frame.body.samples and frame.earns_receipt:
            samples[frame.device] += [each[:2] for each in frame.body.samples]
        if frame.body.gaps:
            gaps[frame.device] += frame.body.gaps
    for name, named in samples.items():
        for content in body.receipt_bodies(named):
            yield name, receiver.seal(name, content)
    for name, reported in gaps.items():
        for content in body.gap_bodies(reported):
            yield name, receiver.seal(name, content)
    for frame in frames:
        if frame.body.probe:
            yield frame.device, receiver.reply(frame)
