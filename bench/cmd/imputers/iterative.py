"""Serves the imputers command with scikit-learn's IterativeImputer, as peers.R does."""

import sys
import time

try:
    import numpy as np
    from sklearn.experimental import enable_iterative_imputer  # noqa: F401
    from sklearn.impute import IterativeImputer
except ImportError:
    sys.exit(3)

x = np.fromfile("x", "<f8").reshape(int(sys.argv[2]), int(sys.argv[3]))
start = time.perf_counter()
filled = IterativeImputer().fit_transform(x)
np.append(time.perf_counter() - start, filled).astype("<f8").tofile("out")
