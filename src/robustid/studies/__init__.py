"""Studies of many fits: batches of files, Monte Carlo runs, and the experiments of the two papers."""
