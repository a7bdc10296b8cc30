"""`Fit`: the result of a fit, which prints itself. It is separate because `report` imports `FitResult`."""

from robustid.results.fit_result import FitResult


class Fit(FitResult):
    __doc__ = FitResult.__doc__  # help() does not show an inherited docstring

    # The report's libraries load only when a fit is printed.
    def __repr__(self) -> str:
        from robustid.report.text import format_fit

        return format_fit(self)

    def _repr_html_(self) -> str:
        from robustid.report.page import render_fragment

        return render_fragment(self)
