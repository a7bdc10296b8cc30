"""The solver, the losses and the parameter space. Independent of any model."""
