"""Identify dynamic systems from dirty measurements."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from robustid.api import compare, fit, fit_each
    from robustid.data.excitation import multilevel, multisine, prbs
    from robustid.data.record import Record
    from robustid.data.spectrum import Spectrum
    from robustid.data.stable import Stable
    from robustid.errors import DivergenceError, InputError
    from robustid.export.approximation import approximate
    from robustid.fit_type import Fit
    from robustid.io.reader import read, read_all
    from robustid.models.linear.circuit import Circuit
    from robustid.models.linear.discrete import Discrete
    from robustid.models.linear.transfer import Transfer
    from robustid.models.static.baselines import ChargeCurve, ChargeTable, Drift
    from robustid.models.static.basis import Basis
    from robustid.models.static.breakpoints import DeadZone, Saturation
    from robustid.models.static.curves import Polynomial
    from robustid.models.static.knots import PiecewiseLinear, Spline
    from robustid.models.system import Hammerstein, System, Wiener
    from robustid.online.block_pulse import BlockPulse
    from robustid.online.gradient import LmsSgd, MccSga
    from robustid.online.hierarchical import HierarchicalSg
    from robustid.online.tracker import Tracker
    from robustid.report import plot
    from robustid.report.page import write_report
    from robustid.results.scores import Scores
    from robustid.storage.files import load, save
    from robustid.studies.batch import batch
    from robustid.studies.monte_carlo import monte_carlo

__all__ = [
    "Basis",
    "BlockPulse",
    "ChargeCurve",
    "ChargeTable",
    "Circuit",
    "DeadZone",
    "Discrete",
    "DivergenceError",
    "Drift",
    "Fit",
    "Hammerstein",
    "HierarchicalSg",
    "InputError",
    "LmsSgd",
    "MccSga",
    "PiecewiseLinear",
    "Polynomial",
    "Record",
    "Saturation",
    "Scores",
    "Spectrum",
    "Spline",
    "Stable",
    "System",
    "Tracker",
    "Transfer",
    "Wiener",
    "approximate",
    "batch",
    "compare",
    "fit",
    "fit_each",
    "load",
    "monte_carlo",
    "multilevel",
    "multisine",
    "plot",
    "prbs",
    "read",
    "read_all",
    "save",
    "write_report",
]

# Names load on first use, so that the command line opens without NumPy.
_HOMES = {
    "Basis": "models.static.basis",
    "BlockPulse": "online.block_pulse",
    "ChargeCurve": "models.static.baselines",
    "ChargeTable": "models.static.baselines",
    "Circuit": "models.linear.circuit",
    "DeadZone": "models.static.breakpoints",
    "Discrete": "models.linear.discrete",
    "DivergenceError": "errors",
    "Drift": "models.static.baselines",
    "Fit": "fit_type",
    "Hammerstein": "models.system",
    "HierarchicalSg": "online.hierarchical",
    "InputError": "errors",
    "LmsSgd": "online.gradient",
    "MccSga": "online.gradient",
    "PiecewiseLinear": "models.static.knots",
    "Polynomial": "models.static.curves",
    "Record": "data.record",
    "Saturation": "models.static.breakpoints",
    "Scores": "results.scores",
    "Spectrum": "data.spectrum",
    "Spline": "models.static.knots",
    "Stable": "data.stable",
    "System": "models.system",
    "Tracker": "online.tracker",
    "Transfer": "models.linear.transfer",
    "Wiener": "models.system",
    "approximate": "export.approximation",
    "batch": "studies.batch",
    "compare": "api",
    "fit": "api",
    "fit_each": "api",
    "load": "storage.files",
    "monte_carlo": "studies.monte_carlo",
    "multilevel": "data.excitation",
    "multisine": "data.excitation",
    "plot": "report",
    "prbs": "data.excitation",
    "read": "io.reader",
    "read_all": "io.reader",
    "save": "storage.files",
    "write_report": "report.page",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'robustid' has no attribute {name!r}")
        globals()[name] = getattr(__import__(f"robustid.{_HOMES[name]}", fromlist=[name]), name)
        return globals()[name]


def __dir__() -> list[str]:
    return list(__all__)
