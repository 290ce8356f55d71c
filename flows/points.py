"""ingest → scale → the method's steps → describe → validate → persist"""

from dataclasses import replace

from shoal.engine.job_runner import JobRunner
from shoal.engine.runner import Runner
from shoal.errors import InputError
from shoal.flows.chain import run_chain
from shoal.kinds.job_model import build_method
from shoal.methods.choice import choose_point_method
from shoal.numerics.prepare.scaling import learn_scaling, scale
from shoal.readers.batches import Reading
from shoal.schemas.job import FitJob
from shoal.tasks.describe import GroupResult, fitted_result
from shoal.tasks.ingest import Group
from shoal.tasks.summary import Summary


def cluster_points(job: FitJob, run: JobRunner) -> Summary:
    geographic = job.lat is not None

    def fit(group: Group, reading: Reading, run: Runner) -> GroupResult:
        scaling = learn_scaling(group.data, run, standard=job.scale == "standard", geographic=geographic)
        points = run.map(scale, group.data, scaling)
        method, notes = job.method, []
        if method is None:
            columns, count_given = points[0].values.shape[1], "n_clusters" in job.params()
            method, reason = choose_point_method(points.n_rows, columns, count_given=count_given, geographic=geographic)
            notes = [f"Chose --method {method}. {reason}"]
        try:
            chosen = build_method("points", method, job.params())
        except InputError as error:  # A named method's parameters were checked before the run.
            raise InputError(f"{error}. Shoal chose {method} for this input: name another with --method") from None
        found = chosen.fit_blocks(points, run)
        found = replace(found, notes=notes + found.notes)
        return fitted_result(job, method, group, group.data, found, reading, run, scaling)

    return run_chain(job, job.read_options(), fit, run)
