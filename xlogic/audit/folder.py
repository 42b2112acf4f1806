"""The folder of an audit. Whenever a run stops, what is in it can be taken up again."""

import json
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import numpy as np
from filelock import FileLock, Timeout

from xlogic.arrays import Ints
from xlogic.audit.limits import MOST_BYTES, require_inside, within_limit
from xlogic.audit.manifest import Manifest, differences, read_manifest
from xlogic.audit.solver import Outcome, Record, line_of
from xlogic.errors import XlogicError
from xlogic.proofs.checker import MODELS

MANIFEST, RESULTS, VERDICTS = "manifest.json", "results.jsonl", "verdicts.jsonl"
SHEET, REPORT, CERTIFICATES, NOTICES = "results.csv", "report.html", "certificates", "notices"
REGION, LOCK = "region.json", ".lock"


@contextmanager
def replacing(path: Path, mode: str = "xb", **options: Any) -> Iterator[IO[Any]]:
    """A file that takes the place of `path` only once it is whole."""
    draft = path.with_name(f".{path.name}.part")
    try:
        draft.unlink(missing_ok=True)  # A leftover draft may be a link, which must not be written through.
        with draft.open(mode, **options) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise XlogicError(f"cannot write {path}: {error.strerror}") from None
    finally:
        with suppress(OSError):
            draft.unlink()


def write_manifest(folder: Path, manifest: Manifest) -> None:
    with replacing(folder / MANIFEST) as file:
        file.write(within_limit(json.dumps(manifest, indent=1).encode() + b"\n"))


@contextmanager
def claimed(folder: Path, wanted: Manifest) -> Iterator[Manifest]:
    """Hold a folder for one run, and give its manifest: the stored one, if it has results of this same audit."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name in LOCK, RESULTS, VERDICTS, CERTIFICATES, f"{CERTIFICATES}/{MODELS}":  # No other is written through.
            require_inside(folder / name)
        lock = FileLock(folder / LOCK).acquire(blocking=False)
    except Timeout:
        raise XlogicError(f"another audit is running in {folder}; wait for it, or choose another folder") from None
    except OSError as error:
        raise XlogicError(f"cannot use {folder} as a folder: {error.strerror}") from None
    with lock:
        if (folder / MANIFEST).exists():
            manifest = read_manifest(folder / MANIFEST)
            if found := differences(manifest, wanted):
                reasons = "; ".join(sorted(found))
                raise XlogicError(f"{folder} holds another audit: {reasons}. Choose another folder, or delete it")
        else:
            region = [REGION] if wanted["fingerprints"]["plausible region"] else []
            for name in (
                RESULTS,
                VERDICTS,
                SHEET,
                REPORT,
                *region,
                CERTIFICATES,
                *[NOTICES] * ("notice" in wanted["settings"]),
            ):
                if (folder / name).exists():
                    raise XlogicError(f"{folder} holds a {name} that is of no audit; choose another folder")
            write_manifest(folder, manifest := wanted)
        yield manifest


class Journal:
    """A file with a line of JSON for each of `count` positions, which each record gives under `field`."""

    def __init__(self, path: Path, field: str, count: int) -> None:
        self.path, self.field = path, field
        self.offsets = np.full(count, -1, np.int64)
        self.stored: set[str] = set()  # The models that this run has written. Each comes with every certificate.
        self.end = 0  # The last whole line ends here. Anything beyond was cut short by a kill or a full disk.
        with self._opened("ab+") as file:
            file.seek(0)
            for line in _lines(file):
                if line.endswith(b"\n"):
                    self._note(line)

    def _note(self, line: bytes) -> None:
        # A power cut can leave garbage; its rows are solved again.
        with suppress(ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError):
            record = json.loads(line)
            position = record[self.field]
            names = filter(None, (part.get("certificate") for part in (record, *record.get("claims", ()))))
            is_whole = all(_is_there(self.path.parent / CERTIFICATES / Path(name).name) for name in names)
            if type(position) is int and position >= 0:
                self.offsets[position] = self.end if is_whole and not record.get("retry") else -1
        self.end += len(line)

    @contextmanager
    def _opened(self, mode: str) -> Iterator[IO[bytes]]:
        try:
            with self.path.open(mode) as file:
                yield file
        except OSError as error:
            raise XlogicError(f"cannot write {self.path}: {error.strerror}") from None

    @property
    def pending(self) -> Ints:
        return np.flatnonzero(self.offsets < 0)

    def add(self, outcomes: Iterable[Outcome]) -> None:
        """A row counts as done once its line is whole, so its certificates are written first."""
        with self._opened("ab") as file:
            file.truncate(self.end)
            for position, line, certificates in outcomes:
                for name, content in certificates.items():
                    if name not in self.stored:
                        (path := self.path.parent / name).parent.mkdir(parents=True, exist_ok=True)
                        with replacing(path) as certificate:
                            certificate.write(content)
                        self.stored |= {name} if path.parent.name == MODELS else set()
                file.write(line)
                self.offsets[position] = self.end
                self.end += len(line)

    def put_in_order(self, amend: Callable[[Record], Record] = dict) -> None:
        with replacing(self.path) as ordered, self.path.open("rb") as file:
            for offset in self.offsets:
                file.seek(int(offset))
                ordered.write(line_of(amend(json.loads(file.readline()))))


def _is_there(certificate: Path) -> bool:
    """Whether a certificate exists, and so does the model that it names at its very end, if it holds none itself."""
    if not certificate.is_file():
        return False
    with suppress(OSError), certificate.open("rb") as file:
        file.seek(-80, os.SEEK_END)
        if named := re.search(rb'"model":"([0-9a-f]{64})"}\s*$', file.read()):
            return (certificate.parent / MODELS / f"{named[1].decode()}.json").is_file()
    return True


def records_in(path: Path, field: str, count: int | None) -> Iterator[Record]:
    """The records of a journal that was put in order. A lost line is an error, since it may have held a verdict."""
    found = 0
    try:
        with path.open("rb") as file:
            for record in map(json.loads, _lines(file)):
                if record[field] != found or found == count:
                    raise ValueError(f"line {found + 1} is out of turn")
                found += 1
                yield record
        if count not in (None, found):
            raise ValueError(f"it ends after {found:,} of its {count} lines")
    except (OSError, ValueError, KeyError, TypeError, RecursionError) as error:
        raise XlogicError(f"cannot read {path}: {error}; run the audit again to mend it") from None


def _lines(file: IO[bytes]) -> Iterator[bytes]:
    return map(within_limit, iter(lambda: file.readline(MOST_BYTES + 1), b""))
