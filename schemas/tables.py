"""The database's tables. The DDL, the comments and the Arrow types all come from here."""

from typing import NamedTuple

FORMAT_VERSION = 2


class Table(NamedTuple):
    comment: str
    columns: dict[str, tuple[str, str]]  # The SQL type and the comment, by name.


RUN = {"run_id": ("BIGINT", "The run, as in runs.")}
CLUSTER = {"cluster": ("INTEGER", "The cluster's number, which lasts across a job's refits.")}
ITEM = {"item": ("BIGINT", "The item's place in the input, from 0. Rejected items are counted too.")}
ITEM_ID = {"item_id": ("VARCHAR", "The user's key for the item or its sequence, as typed. NULL without one.")}
JOB = {"job": ("VARCHAR", "As in runs."), "group_key": ("VARCHAR", "As in runs.")}
NUMBERING = {"numbering": ("BIGINT", "The fit at which these cluster numbers began. They mean nothing in another.")}
NAME = {"name": ("VARCHAR", "The cluster's name, from `shoal name`.")}
VERDICT = {
    "cluster": ("INTEGER", "The cluster's lasting number. NULL for noise."),
    "confidence": ("FLOAT", "From 0, a toss-up between clusters, to 1."),
    "novelty": ("FLOAT", "1 or more for an item unlike any cluster, or far from its id's usual level."),
}
OBSERVED = {"observed_at": ("TIMESTAMP", "Local time: the start of the curve's period, or the sample's time.")}

TABLES = {
    "shoal_format": Table("The version of this layout.", {"version": ("INTEGER", "The format version.")}),
    "shoal_commands": Table(
        "Every command ever loaded, pruned ones too, so that a copy of its waiting folder is not loaded again.",
        {"command_id": ("VARCHAR", "As in runs.")},
    ),
    "shoal_exports": Table(
        "The folders that jobs export to.",
        {
            "folder": ("VARCHAR", "The job's --export."),
            "database": ("VARCHAR", "This file's path at the time. A copy elsewhere leaves the folder alone."),
            "job": ("VARCHAR", "As in runs. NULL once the job no longer asks for it."),
            "kind": ("VARCHAR", "As in runs."),
            "stale": ("BOOLEAN", "Whether the folder has yet to be written."),
        },
    ),
    "shoal_clusters": Table(
        "A few items of every cluster that a job has had, by which it is known if it returns.",
        JOB | NUMBERING | CLUSTER
        | {
            "was_live": ("BOOLEAN", "Whether a live fit has had it."),
            "features": ("VARCHAR[]", "As in runs."),
            "shape": ("INTEGER[]", "Of the items' array."),
            "bytes": ("BLOB", "Its float64 values in row order."),
        },
    ),
    "shoal_files": Table(
        "The files that each command labelled, for --new-only. Those of live runs outlast prune.",
        RUN | {"job": JOB["job"], "digest": ("VARCHAR", "Of the file's bytes.")},
    ),
    "runs": Table(
        "One row per fit or prediction; with --by, one per group.",
        {
            "run_id": ("BIGINT", "Rises in the order in which runs finished."),
            "job": ("VARCHAR", "The name that ties refits together."),
            "kind": ("VARCHAR", "curves, points, segment, or predict."),
            "method": ("VARCHAR", "The method's name."),
            "params": ("VARCHAR", "JSON: the method's parameters."),
            "options": ("VARCHAR", "JSON: how the input was read and scaled."),
            "features": ("VARCHAR[]", "The input columns that were clustered."),
            "group_by": ("VARCHAR", "The --by column."),
            "group_key": ("VARCHAR", "This run's value of the --by column."),
            "n_items": ("BIGINT", "Rows in assignments."),
            "n_rejects": ("BIGINT", "Rows in rejects."),
            "n_clusters": ("INTEGER", "Rows in clusters."),
            "error": ("VARCHAR", "Why this group could not be clustered. NULL when it was."),
            "notes": ("VARCHAR[]", "What was read, left out and chosen."),
            "note_topics": ("VARCHAR[]", "Each note's topic: input, method, count, verdict or changes."),
            "axis_unit": ("VARCHAR", "What profiles.axis measures: hour, date, time, sample or share."),
            "based_on": ("BIGINT", "The fit whose numbers this fit continues, or whose model made this prediction."),
            "source": ("VARCHAR", "The input's path, pattern or address, without any password."),
            "input_hash": ("VARCHAR", "A digest of the input's bytes."),
            "version": ("VARCHAR", "The version of Shoal."),
            "command_id": ("VARCHAR", "Shared by the runs that one command made."),
            "flow_run_id": ("VARCHAR", "The Prefect flow run. NULL with --direct."),
            "finished_at": ("TIMESTAMP", "When the computation finished, in UTC."),
            "status": ("VARCHAR", "live, if its labels count; candidate; or held, by a check. NULL for an error."),
        }
        | NUMBERING,
    ),
    "assignments": Table(
        "Each item's cluster.",
        RUN | ITEM | ITEM_ID | OBSERVED | VERDICT,
    ),
    "labels": Table(
        "One label for each job, group, id and time, from the newest live run that covered it. It outlasts prune.",
        JOB | ITEM_ID | OBSERVED | {"cluster": VERDICT["cluster"]} | NAME | VERDICT
        | {"run_id": ("BIGINT", "The run that gave it. A later one that gave the very same leaves it.")}
        | NUMBERING,
    ),
    "cluster_names": Table("The names that clusters were given.", JOB | NUMBERING | CLUSTER | NAME),
    "checks": Table(
        "How the data of a refit or a prediction compares with that of the live fit.",
        RUN
        | {
            "name": ("VARCHAR", "What was compared."),
            "value": ("DOUBLE", "In this run."),
            "usual": ("DOUBLE", "In the live fit."),
            "passed": ("BOOLEAN", "Whether the difference is an ordinary one."),
            "message": ("VARCHAR", "The same in words."),
        },
    ),
    "clusters": Table(
        "Each cluster's size.",
        RUN | CLUSTER
        | {
            "n_items": ("BIGINT", "How many items it holds."),
            "share": ("DOUBLE", "n_items over the run's items, noise included."),
            "weight": ("DOUBLE", "The sum of its items' --weight; n_items without one."),
        },
    ),
    "profiles": Table(
        "Each cluster's centre or typical curve with its spread, in the user's units.",
        RUN | CLUSTER
        | {
            "feature": ("VARCHAR", "The input column."),
            "position": ("INTEGER", "The point along the curve, from 0. It is 0 for points and segments."),
            "axis": ("DOUBLE", "Where that point lies, in runs.axis_unit."),
            "mean": ("DOUBLE", "The mean of the cluster's items."),
            "spread": ("DOUBLE", "Their standard deviation."),
            "low": ("DOUBLE", "The 10th percentile of a sample of them."),
            "median": ("DOUBLE", "The median of that sample."),
            "high": ("DOUBLE", "The 90th percentile of that sample."),
        },
    ),
    "totals": Table(
        "For days and weeks: each cluster's total and peak, in the user's units.",
        RUN | CLUSTER
        | {
            "feature": ("VARCHAR", "The input column."),
            "usual_total": ("DOUBLE", "The median sum of a curve's readings, from a sample."),
            "total": ("DOUBLE", "The sum over all its curves."),
            "share": ("DOUBLE", "That over all clusters' sum. NULL where they largely cancel out."),
            "peak_hour": ("DOUBLE", "Where its mean curve is highest, as in profiles.axis. NULL if that is flat."),
        },
    ),
    "places": Table(
        "With --lat and --lon: each cluster's centre and extent.",
        RUN | CLUSTER
        | {
            "lat": ("DOUBLE", "The centre's latitude, in degrees."),
            "lon": ("DOUBLE", "The centre's longitude, in degrees."),
            "south": ("DOUBLE", "The least latitude."),
            "north": ("DOUBLE", "The greatest latitude."),
            "west": ("DOUBLE", "The western edge. It exceeds east where the cluster crosses the date line."),
            "east": ("DOUBLE", "The eastern edge."),
            "radius_m": ("DOUBLE", "The root mean square distance from the centre, in metres."),
            "area_km2": ("DOUBLE", "The area within the outline, in square kilometres."),
            "density": ("DOUBLE", "Its items, or their weight, for each square kilometre of that."),
            "outline": ("VARCHAR", "A GeoJSON geometry around all its items. NULL for a fit by Shoal 0.1."),
        },
    ),
    "segments": Table(
        "The phases of each sequence.",
        RUN | ITEM_ID | CLUSTER
        | {
            "phase": ("INTEGER", "The phase's place in the order, from 0. With --states, the episode's."),
            "first_item": ("BIGINT", "Its first sample, as in assignments.item."),
            "last_item": ("BIGINT", "Its last sample."),
            "n_items": ("BIGINT", "How many samples it holds."),
            "start_at": ("TIMESTAMP", "The first sample's time, when the time column holds dates."),
            "end_at": ("TIMESTAMP", "The last sample's time, likewise."),
            "start_time": ("DOUBLE", "The first sample's time, when the time column holds numbers."),
            "end_time": ("DOUBLE", "The last sample's time, likewise."),
            "transition_first_item": ("BIGINT", "The first sample shared with the previous phase, if any."),
            "transition_last_item": ("BIGINT", "The last sample shared with the previous phase."),
            "transition_start_at": ("TIMESTAMP", "The time of transition_first_item."),
            "transition_end_at": ("TIMESTAMP", "The time of transition_last_item."),
            "transition_start_time": ("DOUBLE", "The numeric time of transition_first_item."),
            "transition_end_time": ("DOUBLE", "The numeric time of transition_last_item."),
        },
    ),
    "deviations": Table(
        "How far each segment lies from the fit's segments of its cluster, where that had five or more.",
        RUN | ITEM_ID | CLUSTER
        | {
            "phase": ("INTEGER", "As in segments."),
            "feature": ("VARCHAR", "The input column whose mean is scored, or duration."),
            "z": ("DOUBLE", "The value less the usual, over a robust deviation."),
            "value": ("DOUBLE", "The segment's mean, or its number of samples."),
            "usual": ("DOUBLE", "The median of the fit's segments."),
        },
    ),
    "memberships": Table(
        "Each sample's non-zero memberships: one cluster, or those of two adjacent segments.",
        RUN | ITEM | CLUSTER | {"membership": ("FLOAT", "A sample's memberships sum to 1.")},
    ),
    "rejects": Table(
        "The items that were not clustered.",
        RUN | ITEM | ITEM_ID | OBSERVED
        | {"reason": ("VARCHAR", "Why."), "place": ("VARCHAR", "Where in the input.")},
    ),
    "metrics": Table(
        "Quality scores, eigenvalues, and the evidence for the number of clusters.",
        RUN
        | {
            "name": ("VARCHAR", "What was measured."),
            "position": ("INTEGER", "An eigenvalue's rank, or the candidate count of a count_score."),
            "value": ("DOUBLE", "The measurement."),
        },
    ),
    "candidates": Table(
        "Every partition that was proposed for a fit, with its score and the score's parts.",
        RUN
        | {
            "method": ("VARCHAR", "The method that proposed it."),
            "proposal": ("VARCHAR", "graph cut, k-means or hills. One that is resumed starts from the live model."),
            "n_clusters": ("INTEGER", "Its number of clusters, flat curves aside."),
            "score": ("DOUBLE", "The weighted sum of the parts. It compares the candidates of one run."),
            "chosen": ("BOOLEAN", "Whether it became the fit."),
            "silhouette": ("DOUBLE", "How compact the clusters are, from -1 to 1."),
            "modularity": ("DOUBLE", "How well they keep neighbours together, up to 1."),
            "valleys": ("DOUBLE", "How well their borders agree with the density's valleys, from 0 to 1."),
            "noise": ("DOUBLE", "How well its noise agrees with the density's background, from 0 to 1."),
            "small_groups": ("DOUBLE", "A cost for each small cluster that is only odd rows."),
            "steadiness": ("DOUBLE", "A cost for the neighbours that a graph cut parts, where k-means would do."),
            "continuity": ("DOUBLE", "In a refit of shape, a cost for the items that it would relabel."),
        },
    ),
    "examples": Table(
        "A random few of each cluster's items with their values; for sequences, evenly spaced samples.",
        RUN | ITEM | ITEM_ID | OBSERVED
        | {
            "cluster": ("INTEGER", "The cluster's lasting number. NULL for noise."),
            "time": ("DOUBLE", "A sample's numeric time, or its place in its sequence."),
            "readings": ("DOUBLE[]", "The values, in the order of runs.features; a curve's channel by channel."),
        },
    ),
    "cluster_changes": Table(
        "How each fit's clusters relate to those of the fit that was live before it.",
        RUN | CLUSTER
        | {
            "change": ("VARCHAR", "kept, new, returned, gone, split (off from_cluster) or merged (took that in)."),
            "from_cluster": ("INTEGER", "The cluster it came from. NULL when new."),
        },
    ),
    "run_steps": Table(
        "The steps of the command that made each run. With --by they are summed over its groups.",
        RUN
        | {
            "position": ("INTEGER", "The step's place in the order, from 0."),
            "step": ("VARCHAR", "Its name, which is the Prefect task's."),
            "cached": ("BOOLEAN", "Whether its result came from the cache."),
            "seconds": ("DOUBLE", "How long it took."),
        },
    ),
    "models": Table(
        "Each fit's model, for predict and for numbering the next fit.",
        RUN
        | {
            "model": ("VARCHAR", "JSON, which refers to model_arrays by position."),
            "digest": ("VARCHAR", "A checksum of the model and its arrays."),
            "numbers": ("INTEGER[]", "The lasting number of each of the model's labels."),
            "next_number": ("INTEGER", "The lowest cluster number that the job has never used."),
        },
    ),
    "model_arrays": Table(
        "The arrays of each model.",
        RUN
        | {
            "position": ("INTEGER", "As the model's JSON refers to it. That also gives its type and shape."),
            "bytes": ("BLOB", "The array's values in row order."),
        },
    ),
}  # fmt: skip


def literal(text: str) -> str:
    """`text` as a SQL string, for statements that take no parameters."""
    return "'" + text.replace("'", "''") + "'"
