"""The Android paper's statistics: slowdown, Mann-Whitney U and Bonferroni's correction."""

from collections.abc import Sequence

from handset.bench.model import Metric

ALPHA = 0.05


def compare(metric: Metric, value: float, baseline: float) -> float | None:
    """`value` against `baseline` in the metric's terms; None where that has no meaning."""
    if metric.compare == "difference":
        return value - baseline
    if metric.compare == "none" or value <= 0 or baseline <= 0:
        return None
    ratio = baseline / value if metric.higher_is_better else value / baseline
    return ratio if metric.compare == "ratio" else (ratio - 1) * 100


def mann_whitney(samples: Sequence[float], baseline: Sequence[float]) -> tuple[float, float]:
    """U and the two-sided p-value."""
    from scipy.stats import mannwhitneyu  # optional, and a second to import

    result = mannwhitneyu(samples, baseline, alternative="two-sided")
    return float(result.statistic), float(result.pvalue)


def bonferroni(comparisons: int) -> float:
    """The p-value below which one of so many comparisons counts as significant."""
    return ALPHA / max(comparisons, 1)
