"""The values printed in the correntropy paper. An infinite value marks a divergence."""

from itertools import product
from math import inf

STEP_SIZES = (0.003, 0.005, 0.007, 0.01)
TABLE_1 = {"MCC-SGA": (0.0049, 0.0224, 0.0360, 0.0482), "LMS-SGD": (0.0060, 0.0255, 0.0395, inf)}

type NoiseParameters = tuple[float, float, float, float]
"""The noise S(α, β, γ, μ)."""

# By noise and method: δ of the average, then each parameter's mean and standard deviation.
type PrintedTable = dict[NoiseParameters, dict[str, tuple[float, dict[str, tuple[float, float]]]]]

TABLE_2: PrintedTable = {
    (2, 0, 0.5, 0): {
        "MCC-SGA": (0.0070, {"a0": (0.9897, 0.0215), "b": (2.9803, 0.0263)}),
        "LMS-SGD": (0.0077, {"a0": (0.9891, 0.0263), "b": (2.9793, 0.0389)}),
    },
    (1, 0, 0.1, 0): {
        "MCC-SGA": (0.0249, {"a0": (1.0391, 0.3125), "b": (2.9316, 0.3400)}),
        "LMS-SGD": (0.0552, {"a0": (0.8418, 1.2630), "b": (3.0740, 2.0630)}),
    },
    (0.5, 1, 1e-5, 0): {
        "MCC-SGA": (0.0307, {"a0": (0.9649, 0.5288), "b": (3.0950, 0.5582)}),
        "LMS-SGD": (inf, {"a0": (inf, inf), "b": (inf, inf)}),
    },
}

TABLE_5: PrintedTable = {
    (1.5, 0, 0.2, 0): {
        "MCC-SGA": (0.0321, {"a1": (1.9161, 1.2632), "a0": (4.8356, 1.1608), "b": (4.1103, 0.9572)}),
        "LMS-SGD": (0.110, {"a1": (1.7403, 1.9338), "a0": (4.4576, 2.4246), "b": (3.5723, 1.9572)}),
    },
    (1.2, 0, 0.1, 0): {
        "MCC-SGA": (0.0425, {"a1": (1.8838, 1.2222), "a0": (4.9404, 1.0354), "b": (4.2532, 0.9320)}),
        "LMS-SGD": (0.196, {"a1": (0.8418, 2.5206), "a0": (2.9793, 2.3874), "b": (3.0740, 1.9482)}),
    },
}

# Tables 3 and 4 as laid out: rows by μ and α, columns by γ and β.
_NOISE_GRID = [
    (alpha, beta, scale, location)
    for location, alpha, scale, beta in product((-0.1, 0, 0.1), (1, 2), (1e-2, 1e-3), (-1, 0, 1))
]
_TABLE_3 = [
    [0.106, 0.085, 0.091, 0.086, 0.082, 0.082],
    [0.083, 0.083, 0.083, 0.083, 0.083, 0.083],
    [0.027, 0.012, 0.03, 0.003, 0.005, 0.006],
    [0.005, 0.005, 0.005, 0.005, 0.005, 0.005],
    [0.087, 0.103, 0.122, 0.105, 0.103, 0.107],
    [0.102, 0.102, 0.102, 0.102, 0.102, 0.093],
]
_TABLE_4 = [
    [0.148, 0.15, 0.102, 0.128, 0.112, 0.114],
    [0.112, 0.112, 0.112, 0.112, 0.112, 0.112],
    [0.054, 0.057, 0.05, 0.009, 0.006, 0.005],
    [0.006, 0.006, 0.006, 0.006, 0.006, 0.006],
    [0.119, 0.109, 0.156, 0.111, 0.109, 0.149],
    [0.108, 0.108, 0.108, 0.108, 0.108, 0.108],
]
TABLES_3_AND_4: PrintedTable = {
    noise: {"MCC-SGA": (_TABLE_3[index // 6][index % 6], {}), "LMS-SGD": (_TABLE_4[index // 6][index % 6], {})}
    for index, noise in enumerate(_NOISE_GRID)
}
