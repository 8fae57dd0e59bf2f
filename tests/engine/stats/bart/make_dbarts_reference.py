"""Rewrite dbarts_reference.csv: python tests/engine/stats/bart/make_dbarts_reference.py PATH_TO_RSCRIPT"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[3]))

from support.simulated_bart import factorial_cases

SCRIPT = """
paths <- commandArgs(TRUE)
cases <- as.matrix(read.table(paths[1]))
x <- cases[, -1] + 0
# dbarts' change and swap moves shift its own answer by 0.09 posterior SD here, so it only grows and prunes.
moves <- c(birth_death = 0.999998, swap = 1e-6, change = 1e-6, birth = 0.5)
fit <- dbarts::bart(x, cases[, 1] + 0, unique(x), ntree = 50, k = 2, usequants = TRUE, keeptrainfits = FALSE,
                    proposalprobs = moves,
                    binaryOffset = qnorm(mean(cases[, 1])), nskip = 2000, ndpost = 50000, keepevery = 10,
                    nchain = 4, nthread = 1, seed = 1, verbose = FALSE)
shares <- pnorm(fit$yhat.test)
out <- file(paths[2], "w")
writeLines(paste("# Simulated cases; dbarts", packageVersion("dbarts"), "with 4 chains of 50,000 sweeps"), out)
write.csv(round(cbind(mean = colMeans(shares), sd = apply(shares, 2, sd)), 6), out, row.names = FALSE)
close(out)
"""

if __name__ == "__main__":
    bins, exposed = factorial_cases()
    with tempfile.TemporaryDirectory() as folder:
        cases = Path(folder, "cases.txt")
        np.savetxt(cases, np.column_stack([exposed, bins]), fmt="%d")
        reference = Path(__file__).with_name("dbarts_reference.csv")
        subprocess.run([sys.argv[1], "-", cases, reference], input=SCRIPT, text=True, check=True)
