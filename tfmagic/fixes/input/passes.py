"""How often a run went through its data."""

from tfmagic.model.costs import Pipeline
from tfmagic.model.recording import Recording


def passes_over(recording: Recording, pipeline: Pipeline) -> float:
    uses = [use for use in recording.keras if (use.name, use.site) == (pipeline.read_by, pipeline.site)]
    if pipeline.batches_in_the_data:
        return (sum(use.batches for use in uses) or pipeline.reads) / pipeline.batches_in_the_data
    return max([_starts(recording, pipeline), *(use.epochs for use in uses)])


def _starts(recording: Recording, pipeline: Pipeline) -> int:
    alike = (each for each in recording.pipelines if each is pipeline or each.is_read_whole_like(pipeline))
    return sum(each.passes for each in alike)
