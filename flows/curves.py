"""ingest → resample → normalise → the method's steps → describe → validate → persist"""

from shoal.engine.job_runner import JobRunner
from shoal.engine.runner import Runner
from shoal.flows.chain import run_chain
from shoal.kinds.job_model import build_method
from shoal.methods.registry import DEFAULT_METHODS
from shoal.numerics.prepare.resample import resample_blocks
from shoal.readers.batches import Reading
from shoal.schemas.job import FitJob
from shoal.tasks.describe import GroupResult, fitted_result
from shoal.tasks.ingest import Group
from shoal.tasks.summary import Summary


def cluster_curves(job: FitJob, run: JobRunner) -> Summary:
    method = job.method or DEFAULT_METHODS["curves"]
    chosen = build_method("curves", method, job.params())

    def fit(group: Group, reading: Reading, run: Runner) -> GroupResult:
        natural = reading.axis and reading.axis.length
        curves = resample_blocks(group.data, run, length=chosen.length or natural or chosen.choose_length(group.data))
        return fitted_result(job, method, group, curves, chosen.fit_blocks(curves, run), reading, run)

    return run_chain(job, job.read_options(), fit, run)
