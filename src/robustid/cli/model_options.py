"""The options that describe a model, and the model that they build."""

import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import robustid as rid
from robustid.cli import options as opt
from robustid.cli.arguments import broadcast_values
from robustid.errors import InputError, build_name_error

if TYPE_CHECKING:
    from robustid.models.model import Model


@dataclass(frozen=True)
class ModelOptions:
    """The first four options are given once for each input, or once for all inputs."""

    model: opt.Formula = None
    circuit: opt.Circuit = None
    discrete: opt.DiscreteOrders = None
    input_curve: opt.InputCurve = None
    output_curve: opt.OutputCurve = None
    baseline: opt.Baseline = None

    @classmethod
    def parse_options(cls, text: str) -> ModelOptions:
        """Parse a value of --compare: a formula, or model options as the comparison table prints them."""
        if not text.lstrip().startswith("--"):
            return cls(model=[text])
        try:
            words = shlex.split(text)
        except ValueError as error:
            raise InputError(f"Cannot parse {text!r}: {error}.") from None
        values_by_option: dict[str, list[str]] = {f"--{field.name.replace('_', '-')}": [] for field in fields(cls)}
        for option, value in zip(words[::2], [*words[1::2], ""], strict=False):
            if option not in values_by_option:
                raise build_name_error("model option", option, values_by_option)
            values_by_option[option].append(value)
        formulas, circuits, orders, input_curves, output_curves, baselines = values_by_option.values()
        output_curve, baseline = (values[-1] if values else None for values in (output_curves, baselines))
        return cls(formulas, circuits, orders, input_curves, output_curve, baseline)

    @property
    def has_dynamics(self) -> bool:
        return bool(self.model or self.circuit or self.discrete)

    @property
    def files(self) -> list[Path]:
        """The files that are read to build the model."""
        kind, _, path = (self.baseline or "").partition(":")
        return [Path(path)] if kind == "table" else []

    def build_fit_options(self) -> dict[str, Any]:
        """Return the keyword arguments of `fit`: the baseline, if there is no model to carry it."""
        from robustid.models.notation import read_baseline

        return {"baseline": read_baseline(self.baseline)} if self.baseline and not self.has_dynamics else {}

    def check_notation(self, input_columns: Sequence[str] | None) -> None:
        """Build the model with placeholder input names, so that an invalid option fails before any data is read."""
        input_count = len(input_columns) if input_columns else 1
        self.build_model([f"u{index}" for index in range(input_count)])

    def build_model(self, input_names: Sequence[str]) -> Model | None:
        """Build the model for these inputs, or return None if it is left to model selection."""
        from robustid.models.notation import read_baseline, read_curve, read_discrete

        if not (self.has_dynamics or self.input_curve or self.output_curve):
            return None
        alternatives: list[tuple[str, Sequence[str] | None, Callable[..., Any]]] = [
            ("--model", self.model, rid.Transfer),
            ("--circuit", self.circuit, rid.Circuit),
            ("--discrete", self.discrete, read_discrete),
        ]
        specified = [(option, texts, parse_block) for option, texts, parse_block in alternatives if texts]
        if len(specified) != 1:
            raise InputError(
                'Give either --model, such as "K/(1 + tau*s)", or --circuit, such as "R0-p(R1,C1)", or --discrete, '
                "such as 2,3,0. To have the model selected, give none of them and no curve."
            )
        option, texts, parse_block = specified[0]
        blocks = [parse_block(text) for text in broadcast_values(texts, len(input_names), option, "inputs")]
        curve_texts = broadcast_values(self.input_curve, len(input_names), "--input-curve", "inputs")
        curves = [read_curve(text or "none") for text in curve_texts]
        branches: list[Model] = [
            rid.Hammerstein(curve, block) if curve else block for curve, block in zip(curves, blocks, strict=True)
        ]
        output_curve = read_curve(self.output_curve) if self.output_curve else None
        baseline = read_baseline(self.baseline) if self.baseline else None
        if len(branches) > 1 or output_curve or baseline:
            return rid.System(dict(zip(input_names, branches, strict=True)), output=output_curve, baseline=baseline)
        return branches[0]
