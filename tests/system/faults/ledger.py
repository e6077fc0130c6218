"""What a device was given and what the subscriber made of it, checked against the promises."""

from tests.system.faults.scale import require


class Ledger:
    """Samples are named (boot, count). A gap is (first name, last name, samples dropped)."""

    def __init__(self, *, needs_signature):
        self._needs_signature = needs_signature
        self._given = {}
        self._stored = set()
        # Stored, with a signature if the mode has one: what a receipt may name.
        self._safe = set()
        self._gaps = set()
        # All that flash took, and the part of it that the device may still hold.
        self._owed, self._open = set(), set()
        self._erased = set()

    def __contains__(self, name):
        return name in self._given

    def give(self, name, readings, *, in_flash):
        require(name not in self._given, f"a (boot, count) was used twice: {name}")
        self._given[name] = readings
        if in_flash:
            self._owed.add(name)
            self._open.add(name)

    def store(self, name, readings, *, signed):
        require(self._given.get(name) == readings, f"a forgery was accepted: sample {name}")
        require(name not in self._stored, f"a sample was stored twice: {name}")
        self._stored.add(name)
        if signed or not self._needs_signature:
            self._safe.add(name)

    def attest(self, name):
        self._safe.add(name)

    def report(self, gap):
        self._gaps.add(gap)

    def free(self, name):
        require(name in self._safe, f"a sample was freed before its commit: {name}")

    def drain(self):
        """The device says that it holds nothing more."""
        _require_in_gaps(self._open - self._safe, self._gaps)
        self._open.clear()

    def erase(self):
        """Someone has erased the outbox, which ends the promise for what it held."""
        self._owed -= self._open
        self._erased |= self._open
        self._open.clear()

    def close(self, rows, gaps):
        """Checks the store's own (name, readings, signed) rows.

        Returns how many samples it lacks because of gaps, and how many because of erase().
        """
        names = {name for name, _, _ in rows}
        require(len(names) == len(rows), "a sample was stored twice")
        for name, readings, _ in rows:
            require(self._given.get(name) == readings, f"a forgery was accepted: sample {name}")
        require(self._stored <= names, "a sample was lost after its event")
        safe = {name for name, _, signed in rows if signed or not self._needs_signature}
        _require_in_gaps(self._owed - safe, gaps)
        return len(self._owed - names), len(self._erased - names)


def _require_in_gaps(missing, gaps):
    for name in sorted(missing):
        reported = any(first <= name <= last for first, last, _ in gaps)
        require(reported, f"a sample was lost, and is in no gap: {name}")
    require(len(missing) <= sum(dropped for *_, dropped in gaps), "the gaps count too few")
