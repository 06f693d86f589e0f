"""Translate a form and its thresholds into the terms of the counting kernel."""

import numpy as np

from ..._kernels.jit import Array, aligned_empty
from ..._kernels.permute import exceedances
from ..._kernels.permute.subset_sums import STRIP
from .backend import SumBackend, in_strips
from .draws import BATCH
from .observed import Observed


def write_program(observed: Observed, backend: SumBackend, suited: Array) -> exceedances.Program:
    """The form's contrasts, rewritten for the lanes. Those of unsuited columns are zero."""
    form = observed.form
    parts = [(contrast, observed.sign or 1, 0.0) for contrast in form.contrasts]
    if form.divisor is not None:
        parts.append((form.divisor, 1, 1.0))
    sources, weights, constants = [], [], []
    for contrast, sign, constant in parts:
        constants.append(
            constant + sign * sum(w * backend.rest[key] for key, w in contrast.items())
        )
        for (cut, term), weight in contrast.items():
            sources.append(cut * backend.terms + term)
            weights.append(sign * weight * backend.unit[term])
    ends = np.cumsum([len(contrast) for contrast, _, _ in parts])
    packed = in_strips(np.where(suited, weights + constants, 0))
    flags = observed.sign != 0, form.divisor is not None
    return exceedances.Program(np.array(sources), ends, packed, packed.astype(np.float32), *flags)


def open_state(
    observed: Observed, backend: SumBackend, suited: Array, program: exceedances.Program
) -> exceedances.State:
    """What the kernel compares each column against, and its empty tallies."""
    form, errors, whole = observed.form, backend.errors, backend.lanes.kind == "i"
    margin = np.where(suited, form.error(errors), 0.0)  # a shift and a stretch
    rounding = (len(program.sources) + 4) * float(np.finfo(np.float32).eps)
    rough = np.where(suited, form.error(errors + rounding * observed.largest_sum), 0.0)
    rough[1] += rounding / (1 if form.least_divisor is None else form.least_divisor)
    slack = np.array([observed.shift, observed.stretch])

    def needed(shift: Array, stretch: Array) -> Array:
        """The u whose root, once shifted and stretched, is the threshold's."""
        root = observed.root - shift
        root = root / np.maximum(1 + np.sign(root) * stretch, 1e-100)
        return np.asarray(root * np.abs(root))

    def squared(shift: Array, stretch: Array) -> tuple[Array, Array]:
        """A bound on the root as one on u, by way of 2 * root <= 1 + u."""
        return shift * (1 + stretch + shift), stretch * (2 + stretch) + shift * (1 + stretch)

    limits = np.zeros((exceedances.PLANES, len(suited)))
    limits[[exceedances.LOWER_SHIFT, exceedances.LOWER_STRETCH]] = slack - margin
    limits[[exceedances.UPPER_SHIFT, exceedances.UPPER_STRETCH]] = slack + margin
    limits[[exceedances.SURE, exceedances.MAYBE]] = needed(*slack - margin), needed(*slack + margin)
    limits[[exceedances.CLEARLY, exceedances.HARDLY]] = (
        needed(*slack - rough),
        needed(*slack + rough),
    )
    short = None  # the greatest root that falls short of the threshold; a tie is clear of it
    if len(program.sources) == 1 and whole:
        short = np.where(
            margin.any(axis=0), np.inf, _greatest_below(limits[exceedances.MAYBE], program)
        )
    elif form.spacing is not None and not observed.sign:
        above = observed.root + 2 * (observed.shift + observed.stretch * np.abs(observed.root))
        short = np.sqrt(np.maximum(above * above - form.spacing, 0))
    if short is not None:
        clear = short + rough[0] + rough[1] * np.abs(short)
        limits[exceedances.CLEARLY] = np.minimum(limits[exceedances.CLEARLY], clear * np.abs(clear))
    limits[exceedances.TIE_DISTANCE] = np.nan
    if whole and len(program.sources) == 3 and form.divisor is None and form.observed is None:
        limits[[exceedances.TIE_CENTRE, exceedances.TIE_DISTANCE]] = _common_ties(
            observed, backend, program.sources[:2]
        )
    limits[exceedances.THRESHOLD] = observed.threshold
    limits[exceedances.CURVATURE] = 0 if form.curvature is None else form.curvature
    strips = in_strips(limits)
    return exceedances.State(
        limits=strips,
        rough_limits=strips.astype(np.float32),
        least_thresholds=in_strips(observed.threshold, np.inf).min(axis=1),
        max_error=np.max([*squared(*slack + rough), limits[exceedances.CURVATURE]], axis=1),
        alive=(in_strips(suited) << np.arange(STRIP)).sum(axis=1),
        counts=np.zeros(len(strips) * STRIP),
        doubts=np.zeros(len(strips) * STRIP),
        patience=2 * backend.widest_margin,
        values=aligned_empty(exceedances.FILTERED * STRIP, np.float32),
        gates=np.empty((2, BATCH), np.float32),
        unclear=np.empty(exceedances.FILTERED, np.int64),
    )


def _common_ties(observed: Observed, backend: SumBackend, sources: Array) -> tuple[Array, Array]:
    """The observed table recurs so often that the float32 filter has to know it. So does its mirror
    image, if there are two classes of one size.
    """
    cuts, terms = np.divmod(sources, backend.terms)
    unit, scale = backend.unit[terms], np.array([exceedances.KEY, 1])
    seen = np.rint((observed.centred - backend.rest)[cuts, terms] / unit)
    image = -2 * backend.rest[cuts, terms] / unit - seen
    halved = (
        (len(observed.cuts) == 1)
        & (2 * observed.cuts[0] == observed.rows)
        & (not observed.sign and observed.outcome.design.plain)
    )
    key, other = scale @ seen, scale @ np.where(halved, np.rint(image), seen)
    exact = (
        (backend.errors[terms] == 0) & (observed.largest_sum[terms] / unit < exceedances.KEY / 4)
    ).all(axis=0)
    return (key + other) / 2, np.where(exact, np.abs(key - other) / 2, np.nan)


def _greatest_below(u: Array, program: exceedances.Program) -> Array:
    """The greatest root short of u's that a contrast of one whole-number sum can take."""
    weight, constant = np.moveaxis(program.weights, 1, 0).reshape(2, -1)[:, : len(u)]
    root, step = np.copysign(np.sqrt(np.abs(u)), u), np.abs(weight)
    sides = [constant] if program.signed else [constant, -constant]
    return np.max([c + step * (np.ceil((root - c) / step) - 1) for c in sides], axis=0)
