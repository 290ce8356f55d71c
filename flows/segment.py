"""ingest → features → split → fuzzy sweeps → assign → describe → validate → persist"""

from shoal.engine.job_runner import JobRunner
from shoal.engine.runner import Runner
from shoal.flows.chain import run_chain
from shoal.kinds.job_model import build_method
from shoal.methods.registry import DEFAULT_METHODS
from shoal.methods.sequences import Sequences
from shoal.readers.batches import Reading
from shoal.schemas.job import FitJob
from shoal.tasks.describe import GroupResult, fitted_result
from shoal.tasks.ingest import Group
from shoal.tasks.summary import Summary


def segment(job: FitJob, run: JobRunner) -> Summary:
    method = job.method or DEFAULT_METHODS["segment"]
    chosen = build_method("segment", method, job.params())

    def fit(group: Group, reading: Reading, run: Runner) -> GroupResult:
        assert group.offsets is not None
        found = chosen.fit_blocks(Sequences(group.data, group.offsets), run)
        return fitted_result(job, method, group, group.data, found, reading, run)

    return run_chain(job, job.read_options(), fit, run)
