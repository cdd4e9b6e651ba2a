"""What the bootstrap node computes. Each job gives a model, or a reply, from a log."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from sm_bootstrap.bootstrap.classifier import classify
from sm_bootstrap.bootstrap.hypotheses import hypothesis_set, published_sets
from sm_bootstrap.bootstrap.model import Model
from sm_bootstrap.bootstrap.swarm import swarm
from sm_bootstrap.calibration.calibrate import calibrate
from sm_bootstrap.chain import Chain
from sm_bootstrap.common import Progress
from sm_bootstrap.errors import InputError
from sm_bootstrap.mapping.hypothesis import Hypothesis
from sm_bootstrap.report.structure_text import structure_summary
from sm_bootstrap.report.text import bullets, summary, table
from sm_bootstrap.ros.settings import EXPORT, BootstrapSettings
from sm_bootstrap.sensing import structure

Found = tuple[Model | None, str]


def optimize(chain: Chain, settings: BootstrapSettings, progress: Progress) -> Found:
    if settings.search == "default":
        model = calibrate(chain, settings.group, progress=progress)
        return model, summary(model)
    group = "SE3" if len(chain.input_names) > 3 else "SE2"
    group = group if settings.group == "auto" else settings.group
    result = swarm(chain, group, "gl", conflict=settings.conflict, progress=progress)
    return _unproven(
        chain, result.hypothesis, f"The swarm's least conflict is {result.conflict:.4g}."
    )


def export(chain: Chain, settings: BootstrapSettings, progress: Progress) -> Found:
    model = calibrate(chain, settings.group, progress=progress)
    if model.verdict != "determined":
        raise InputError(" ".join([f"the verdict is {model.verdict}.", *model.reasons]))
    return model, exported(model, chain, settings, progress)


def exported(model: Model, chain: Chain, settings: BootstrapSettings, progress: Progress) -> str:
    """Write what ``calibrate --export`` does, and say what became of each file."""
    # Imported here, so that the node starts without Matplotlib.
    from sm_bootstrap.export.names import FILES
    from sm_bootstrap.export.ros2_control import Current
    from sm_bootstrap.export.urdf import read_urdf
    from sm_bootstrap.report.bundle import write_bundle

    folder = settings.path(EXPORT)
    controller, urdf = (
        Path(p).expanduser() if p else None for p in (settings.controller, settings.urdf)
    )
    for given in filter(None, (controller, urdf)):
        if given.resolve() in [(folder / name).resolve() for name in FILES]:
            raise InputError(f"the export would replace {given}; keep your own file elsewhere")
    current = Current.load(controller) if controller else None
    description = read_urdf(urdf) if urdf else ""
    try:
        folder.mkdir(exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot make the folder {folder}: {error.strerror}") from error
    outcomes = write_bundle(folder, model, chain, current, None, description, progress)
    return f"{folder} holds the report, and:\n{bullets(map(str, outcomes))}"


def pick(chain: Chain, settings: BootstrapSettings, progress: Progress) -> Found:
    inputs = len(chain.input_names)
    if settings.hypotheses:
        candidates = hypothesis_set(settings.hypotheses)
    else:
        every = (
            replace(each, name=f"{name}:{number}")
            for name in published_sets()
            for number, each in enumerate(hypothesis_set(name))
        )
        candidates = tuple(each for each in every if each.controls == inputs)
    if not candidates:
        raise InputError(f"no published hypothesis has {inputs} inputs; set hypotheses to a file")
    result = classify(chain, candidates, settings.conflict, progress=progress)
    return _unproven(chain, result.hypotheses[result.best], str(result))


def inspect(chain: Chain, settings: BootstrapSettings, progress: Progress) -> Found:
    return None, structure_summary(structure.inspect(chain, progress=progress))


def relative_error(model: Model) -> float:
    """The standard error of the translation or of the rotation, whichever is the worse known.

    That of the length unit is left out. It rests on the sensor, and no more driving lessens it.
    """
    if not np.isfinite(model.covariance).all():
        return np.inf
    split, errors = model.parent.space * len(model.inputs), []
    for block, has_unit in ((slice(split), True), (slice(split, None), False)):
        gains, covariance = model.matrix.ravel()[block], model.covariance[block, block]
        if square := gains @ gains:
            variance = np.trace(covariance) - has_unit * (gains @ covariance @ gains) / square
            errors.append(np.sqrt(max(variance, 0.0) / square))
    return float(max(errors, default=np.inf))


def _unproven(chain: Chain, hypothesis: Hypothesis, finding: str) -> Found:
    """A model that the mapper can fold by, but that the pilot will never drive by."""
    size = hypothesis.matrix.size
    model = Model(
        group=hypothesis.group.name,
        inputs=chain.input_names,
        matrix=hypothesis.matrix,
        covariance=np.diag(np.full(size, np.inf)),
        verdict="undetermined",
        reasons=("This matrix has no error bars. The default search of bootstrap/optimize has.",),
    )
    rows = zip(model.inputs, model.matrix.T, strict=True)
    cells = [(name, *(f"{value + 0.0:.4g}" for value in column)) for name, column in rows]
    return model, f"{finding}\n\n{table(('input', *model.parent.axes), cells)}"
