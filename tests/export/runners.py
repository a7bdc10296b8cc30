"""Shared values, and a runner for exported C."""

import shutil
import subprocess

import numpy as np
import pytest

import robustid as rid

BAND, DT = (1e-4, 50), 0.1
CELL = rid.Transfer("0.0075 + 1/(150*s^0.29) + 1/(9000*s)")
COMPILERS = {"gcc": ["gcc", "-std=c99"], "g++": ["g++", "-std=c++17", "-x", "c++"]}
STRICT_FLAGS = ["-pedantic", "-Wall", "-Wextra", "-Werror", "-O2"]

MAIN_SOURCE = """#include <stdio.h>
#include "model.h"
int main(void) {
    static model_state state; model_real u[2] = {0, 0}; double value; int k = 0;
    (void)u[1];
    while (scanf("%lf", &value) == 1) {
        u[k++ % INPUTS] = (model_real)value;
        if (k == INPUTS) model_reset(&state, ARGUMENT);
        else if (k % INPUTS == 0) printf("%.17g\\n", (double)model_step(&state, ARGUMENT));
    }
    return 0;
}
"""


def require_program(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


def run_c(source, u, directory, real="double", initial_input=0.0, compiler="gcc"):
    (directory / "model.h").write_text(source)
    (directory / "main.c").write_text(MAIN_SOURCE)
    u = np.reshape(u, (len(u), -1))
    flags = [f"-DMODEL_REAL={real}", f"-DINPUTS={u.shape[1]}", "-DARGUMENT=u" + "[0]" * (u.shape[1] == 1)]
    subprocess.run(
        [*COMPILERS[compiler], *STRICT_FLAGS, *flags, "main.c", "-o", "main", "-lm"], cwd=directory, check=True
    )
    text = " ".join(map(repr, [initial_input] * u.shape[1] + u.ravel().tolist()))
    return np.array(subprocess.check_output([directory / "main"], input=text, text=True).split(), dtype=float)


def assert_close(y, expected, relative_error):
    assert np.linalg.norm(y - expected) <= relative_error * np.linalg.norm(expected - expected[0])
