"""The first pass over each file. In a flow it is a task of its own, so that only what is new is parsed."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from shoal.engine.job_runner import JobRunner
from shoal.engine.keys import digest_text
from shoal.engine.records import record
from shoal.engine.threads import iterate_in_threads
from shoal.readers.assemble.chunks import Parser
from shoal.readers.assemble.slabs import Hold, make_slab
from shoal.readers.formats.dataset import Dataset, File

MOST_TASKS = 256  # Roughly. Each costs about as much as parsing a few megabytes.


@record
class FileRead:
    name: str
    columns: list[str]  # None, if it is empty.
    notes: list[str]
    slabs: list[Any]  # As `hold` keeps them.


class Share(dict[str, Any]):
    """Some files as a step's argument. Its cache key is all that decides how they are parsed."""

    def __init__(self, files: list[File], parser: Parser, digests: dict[Path, list[str]]) -> None:
        self.files, self.parser = files, parser
        named = [
            [file.path.name, file.short_name, file.prefix, file.from_path, file.total_line, file.span] for file in files
        ]
        content = [(file.span and file.span.content) or digests.get(file.path) for file in files]
        super().__init__(parser=parser.settings, files=named, content=content)


def _parse_file(file: File, parser: Parser, hold: Hold, scratch: Path) -> FileRead:
    if (source := file.open(scratch)) is None:
        return FileRead(file.path.name, [], [], [])
    parts = file.parts(source, parser.wanted)
    slabs = list(iterate_in_threads(lambda part: hold(make_slab(parser(part), parser.plan, hold), 0), parts))
    return FileRead(source.name, source.columns, list(source.notes), slabs)


def parse_files(share: Share, *, hold: Hold, scratch: Path) -> list[FileRead]:
    found = []
    for file in share.files:
        found.append(_parse_file(file, share.parser, hold, scratch))
        file.found.check_unchanged()
    return found


def _bundled(files: list[File]) -> Iterator[list[File]]:
    """Bundles end at names chosen by their hash, so that a file which comes or goes changes one bundle only."""
    usual, bundle = 1 << ((len(files) - 1) // MOST_TASKS).bit_length(), []
    for file in files:
        bundle.append(file)
        if int(digest_text(file.short_name, str(file.span and file.span.first_line)), 16) % usual == 0:
            yield bundle
            bundle = []
    if bundle:
        yield bundle


def parse_dataset(dataset: Dataset, parser: Parser, run: JobRunner) -> list[tuple[Path, Any]]:
    """Each slab in the input's order, with its file."""
    found = dataset.found
    files = list(dataset.in_spans()) if run.caches else dataset.files
    digests = dict(zip(found.paths, found.digests, strict=True)) if run.caches else {}
    shares = [Share(bundle, parser, digests) for bundle in _bundled(files)]
    reads = (read for own in run.produce_each(parse_files, shares, reusable=found.is_settled) for read in own)
    slabs = []
    for file, read in zip(files, reads, strict=True):
        dataset.take_note(file.path, read.name, read.columns, read.notes)
        slabs += [(file.path, slab) for slab in read.slabs]
    return slabs
