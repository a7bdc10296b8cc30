"""The estimator's tuning values, each with its unit and its reason. χ² is twice a difference in log likelihood."""

from dataclasses import dataclass


@dataclass(frozen=True)
class SolverOptions:
    """When `minimize_cost` stops."""

    tolerance: float = 2e-3
    """χ². A smaller predicted reduction is a step of under a twentieth of a standard error."""
    candidate_tolerance: float = 0.02
    """χ². Below `CriterionOptions.min_improvement`, so that it cannot decide a comparison."""
    coarse_tolerance: float = 2.0
    """χ². Near enough to an optimum to estimate the next kernel width from its residuals."""
    candidate_iterations: int = 40
    """An alternative that needs more has almost always left for an optimum at infinity."""
    local_iterations: int = 25
    """Under `SearchBudget.LOCAL`. Nearly every descent that ends at a competitive optimum needs fewer."""
    negligible_reduction: float = 0.05
    """χ². A descent that can gain no more has no direction left in which to diverge."""
    stall_iterations: int = 20
    """Over so many, a reduction below `negligible_reduction` counts as convergence to an optimum at infinity."""
    max_radius: float = 4.0
    """Of the trust region, in scaled steps: 1 is a factor e in a coefficient."""
    min_radius: float = 1e-11
    """A smaller step changes the cost by less than its rounding error."""
    simulation_tolerances: tuple[float, float] = (1e-8, 1e-4)
    """Relative. The limits of what the mode bank reaches, and of what keeps a Jacobian usable."""
    min_mean_residual: float = 1e-2
    """In kernel widths. Smaller residuals are simulation error, whose correlation means nothing."""


@dataclass(frozen=True)
class CriterionOptions:
    """The penalties of the comparison criterion: what the data must show for a less usual explanation, in χ²."""

    min_improvement: float = 0.2
    """Anything less is the same optimum, to within half a standard error."""
    linear_hold: float = 2.0
    """For a smooth input, which is about as likely to be interpolated as held."""
    linear_hold_stepped: float = 9.0
    """For an input that jumps, which a controller almost always holds."""
    backward_hold: float = 14.0
    """Few loggers use it, and it can mimic a missing feed-through term."""
    steady_start: float = 5.0
    """Against a start from rest. It adds no parameter."""
    free_level: float = 14.0
    """For a presample level or an initial charge, which chance alone exceeds once in 5,000 fits."""
    presample_input: float = 5.0
    """For each further unknown of the initial state."""
    equation_noise: float = 2.0
    """Ties go to output error, whose model is fitted for simulation."""
    unstable: float = 9.0
    """Three standard errors: most plants that can be logged in open loop are stable."""
    parameter: float = 6.5
    """The least for a model parameter. From 665 independent samples on, it is the BIC's log n."""
    data_repair: float = 6.0
    """For filling in input spikes, or separating the records' offsets."""
    gross_data_repair: float = 40.0
    """The same before a model is selected, when the residuals also hold model error."""
    min_independent_samples: float = 60.0
    """However smooth the residuals, a large reduction of them counts as this many samples."""
    samples_per_traversal: float = 8.0
    """That floor is lower under poor excitation: so many samples for each traversal of the input's range."""


@dataclass(frozen=True)
class KernelWidthOptions:
    """How the kernel width follows the residuals."""

    narrowing_factor: float = 0.6
    """Per step. A width that shrinks faster can lock onto a part of the record."""
    max_steps: int = 30
    """Enough to narrow by six decades."""
    log_tolerance: float = 0.15
    """Efficiency changes by under 1% within this change of log width."""
    max_information_loss: float = 0.3
    """The fraction of the information, in the worst direction, that may go with samples that are not faults."""
    min_burst_gain: float = 0.02
    """The fraction of the samples that a narrower width must newly reject as bursts."""
    systematic_factor: float = 15.0
    """Width over the median systematic residual, so that model error keeps its weight."""
    median_length: int = 15
    """Samples in the running median that separates systematic residuals from noise."""
    transient_length: int = 6
    """Samples after an input step in which a jump of the residual is model error."""
    jump_factor: float = 5.0
    """A jump is a change of so many times the median change between residuals."""
    max_leverage: float = 0.02
    """The largest share of the scale estimate for one sample, so that a spike at a step cannot set it."""


@dataclass(frozen=True)
class SearchOptions:
    """The size of the searches for initial guesses."""

    max_points: int = 1024
    """Random points to screen. Each dimension doubles their number, up to this."""
    max_survivors: int = 32
    """Screened points that are optimized on the compressed record."""
    spectrum_points: int = 48
    """Points optimized on a spectrum, for each dimension above three."""
    max_score_gap: float = 12.0
    """χ². The surrogate's ranking is trusted beyond this gap, if the best fit has white residuals."""
    duplicate_distance: float = 0.2
    """A squared scaled step, within which two guesses lead to the same optimum."""
    max_samples: int = 2048
    """Of a record, for a search. This ranks guesses as the whole record does."""
    surrogate_error: float = 3e-3
    """Of the response's range: the error of the compressed record, below which no sample is an outlier."""
    max_delay: float = 0.6
    """Of the record's duration. A longer dead time leaves too little response to fit."""
    prefix_samples: int = 8192
    """After the input first moves. A long record is first fitted on so many."""
    prefix_ratio: int = 7
    """A record must be so many times its prefix for that to save time."""
    max_spectrum_points: int = 300
    """Of a spectrum, for a search: 30 for each of ten decades."""
    max_relative_error: float = 0.25
    """A standard error in scaled steps, or as a fraction of the value, below which that is well determined."""


@dataclass(frozen=True)
class RefinementOptions:
    """When a refiner proposes an alternative."""

    delay_offsets: tuple[float, ...] = (-2.5, -1.5, -1.05, -0.5, -0.02, 0.05, 0.5, 1.5)
    """Sampling steps from the next whole step: the middle of each interval, and both sides of a kink."""
    local_delay_offsets: tuple[float, ...] = (-1.5, 0.5)
    """The two neighbouring intervals."""
    decisive_gap: float = 30.0
    """χ² on the prefix, beyond which the whole record cannot reverse the ranking of two dead times."""
    min_breakpoint_shift: float = 0.05
    """Of the argument's range. The solver covers a smaller shift itself."""
    transient_sigmas: float = 4.0
    """Standard deviations by which the first residuals must differ from the rest to suggest a transient."""
    many_parameters: int = 7
    """With so many, even a wrong optimum can leave white residuals."""
    min_fault_length: int = 5
    """Equal readings. Shorter runs are usual under quantization."""
    clipping_margin: float = 3.0
    """Median absolute residuals by which the prediction must pass a limit for the output to be clipped."""
    max_averaging_gap: float = 10.0
    """χ² between two holds, beyond which the worse has a probability below 1%."""
    max_averaging_cost: float = 4e-4
    """The fraction by which averaging over two holds may raise the cost, so that the result stays an optimum."""


@dataclass(frozen=True)
class InitialStateOptions:
    """The initial state on a validation record. Costs are Cauchy losses of 50 samples: 4 for errors like the fit's."""

    adequate_cost: float = 2.0
    """Below this, the default state leaves nothing to explain."""
    level_penalty: float = 0.5
    """For "rest" or "steady" in place of the default, which adds no parameter."""
    free_state_penalty: float = 4.0
    """For a free state or charge, which can also absorb model error."""


@dataclass(frozen=True)
class DiagnosticOptions:
    """When a fit carries a warning."""

    max_outlier_fraction: float = 0.35
    """More is nearer to the breakdown point than real sensor faults come."""
    min_fit_percent: float = 50.0
    """Under correlated residuals. With white ones, a low figure only means much noise."""
    suspicious_sigmas: float = 4.0
    """Standard deviations of a quick test, from which the full test runs."""
    certain_sigmas: float = 5.0
    """Of the full test, so that healthy fits raise under one false alarm in a thousand."""
    min_explained_fraction: float = 0.1
    """Of the residuals' variance. Less biases no parameter materially."""
    min_relative_residual: float = 0.015
    """Of the response. Any model of a real plant errs by so much."""
    range_margin: float = 0.1
    """Of the fitted input range, beyond which validation is extrapolation."""


@dataclass(frozen=True)
class SelectionOptions:
    """The stepwise search for a model. Penalties and gaps are in χ²."""

    screening_samples: int = 4096
    """Of a long record, on which every candidate is fitted."""
    max_trials: int = 240
    """Candidates on the screening samples: about 3 s."""
    min_full_trials: int = 12
    """Candidates on the whole of a long record: the finalists and their nearest neighbours."""
    full_sample_budget: int = 2_400_000
    """Samples over all those trials, if that allows more of them."""
    near_gap: float = 12.0
    """Within this gap to the best, a candidate's neighbours are tried."""
    unusual_penalty: float = 3.0
    """For a fractional order, an integrator or a curve: ties go to a linear model of integer order."""
    discrete_penalty: float = 3.5
    """Ties go to a formula, which holds at any sampling step."""
    defect_penalty: float = 12.0
    """For a model that is unstable, has not converged, or extrapolates a curve to a distant rest."""
    equation_credit: float = 5.0
    """For an equation that whitens residuals that output error leaves coloured."""
    samples_per_parameter: int = 4
    """With fewer, a candidate is not tried."""
    min_traversals: float = 6.0
    """Of the input's range. With fewer, a drift or an output curve can pass for slow dynamics."""
    min_charge_traversals: float = 30.0
    """The same for a charge curve, which has eight parameters."""


SOLVER, CRITERION, KERNEL_WIDTH = SolverOptions(), CriterionOptions(), KernelWidthOptions()
SEARCH, REFINEMENT, INITIAL_STATE = SearchOptions(), RefinementOptions(), InitialStateOptions()
DIAGNOSTICS, SELECTION = DiagnosticOptions(), SelectionOptions()
