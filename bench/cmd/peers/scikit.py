"""Times scikit-learn for the peers command. script.go describes the protocol."""

import sys
import time
from collections.abc import Callable
from functools import partial
from typing import TypeAlias

try:
    import numpy as np
    import sklearn
    from numpy.typing import NDArray
    from scipy.sparse import csr_array, issparse
    from sklearn.decomposition import PCA, FactorAnalysis, IncrementalPCA
    from sklearn.model_selection import cross_val_score
    from threadpoolctl import threadpool_info
except ImportError:
    sys.exit(3)

Array: TypeAlias = NDArray[np.float64]

# score_samples forms and factors a d×d matrix.
WIDEST_SCORE = 10_000
# Seconds after which fewer than three calls will do.
PATIENCE = 2


def best_time(call: Callable[[], object], budget: float) -> float:
    """Return the shortest time of call, repeated until the budget is spent."""
    best, calls, begin = float("inf"), 0, time.perf_counter()
    while True:
        start = time.perf_counter()
        call()
        end = time.perf_counter()
        best, calls, spent = min(best, end - start), calls + 1, end - begin
        if spent >= budget and (calls >= 3 or spent >= PATIENCE):
            return best


def report(solver: str, seconds: float) -> None:
    """Print one line of the protocol."""
    blas = {
        f"{pool['internal_api']} {pool['version']} (threads: {pool['num_threads']})"
        for pool in threadpool_info()
        if pool["user_api"] == "blas"
    }
    library = " on ".join([f"scikit-learn {sklearn.__version__}", *sorted(blas)])
    print(solver, seconds, library, sep="\t")


def save_model(solver: str, mean: Array, noise: Array, loadings: Array) -> None:
    """Leave a model for the caller to judge."""
    np.concatenate([mean, noise, loadings.ravel()]).astype("<f8").tofile(
        f"{solver}.model"
    )


def save_spectrum(
    solver: str, pca: PCA | IncrementalPCA, values: Array, noise: float
) -> None:
    """Leave the model that has the axes of pca, these eigenvalues and this noise."""
    loadings = pca.components_.T * np.sqrt(np.maximum(values - noise, 0))
    save_model(solver, pca.mean_, np.full(len(loadings), noise), loadings)


def solvers(x: Array, k: int) -> list[str]:
    """Return the PCA solvers that stand a chance on this shape, the likeliest first."""
    if issparse(x):
        return ["arpack"]
    n, d = x.shape
    randomized = 32 * n * d * (k + 10)  # operations, roughly
    covariance = n * d * d + 10 * d**3
    names = ["randomized"]
    if covariance < 20 * randomized:
        names.insert(0 if covariance < 2 * randomized else 1, "covariance_eigh")
    if k <= 50:  # arpack reads the data at least 4k times
        names.append("arpack")
    if n < d and n < 8 * (k + 10):
        names.append("full")
    return names


def fit(x: Array, k: int, budget: float) -> None:
    """Time each PCA solver, and save the maximum-likelihood model that its output implies."""
    n, d = x.shape
    for solver in solvers(x, k):
        pca = PCA(k, svd_solver=solver, random_state=0)
        report(solver, best_time(partial(pca.fit, x), budget))
        # scikit-learn divides by n - 1, and averages min(n, d) - k discarded eigenvalues.
        values = pca.explained_variance_ * (n - 1) / n
        noise = pca.noise_variance_ * (n - 1) / n * (min(n, d) - k) / (d - k)
        save_spectrum(solver, pca, values, noise)


def stream(x: Array, k: int, budget: float) -> None:
    """Time IncrementalPCA with its default batches."""
    pca = IncrementalPCA(k)
    report("incremental", best_time(partial(pca.fit, x), budget))
    # Its own noise_variance_ covers only what the last batch discarded.
    n, d = x.shape
    values = pca.explained_variance_ * (n - 1) / n
    noise = (pca.var_.sum() - values.sum()) / (d - k)
    save_spectrum("incremental", pca, values, noise)


def fitted(x: Array, k: int) -> PCA:
    """Return a model to apply."""
    return PCA(k, svd_solver=solvers(x, k)[0], random_state=0).fit(x)


def transform(x: Array, k: int, budget: float) -> None:
    """Time PCA.transform."""
    pca = fitted(x, k)
    report("", best_time(lambda: pca.transform(x), budget))


def score(x: Array, k: int, budget: float) -> None:
    """Time PCA.score_samples, where it fits in memory."""
    if x.shape[1] <= WIDEST_SCORE:
        pca = fitted(x, k)
        report("", best_time(lambda: pca.score_samples(x), budget))


def factor(x: Array, k: int, budget: float) -> None:
    """Time FactorAnalysis with its defaults."""
    model = FactorAnalysis(k, random_state=0)
    seconds = best_time(lambda: model.fit(x), budget)
    solver = f"{model.n_iter_} iterations"
    report(solver, seconds)
    save_model(solver, model.mean_, model.noise_variance_, model.components_.T)


def select(x: Array, k: int, budget: float) -> None:
    """Time five folds of cross_val_score for each of ten values up to k."""
    if x.shape[1] > WIDEST_SCORE:
        return
    solver = solvers(x, k)[0]
    values = sorted({max(1, k * tenth // 10) for tenth in range(1, 11)})
    scores: dict[int, float] = {}

    def search() -> None:
        for value in values:
            pca = PCA(value, svd_solver=solver, random_state=0)
            scores[value] = cross_val_score(pca, x, cv=5).mean()

    seconds = best_time(search, budget)
    best = max(values, key=scores.__getitem__)
    report(f"{solver}, {len(values)} values, k = {best}", seconds)


TASKS = {
    "fit": fit,
    "transform": transform,
    "score": score,
    "factor": factor,
    "stream": stream,
    "select": select,
}


def load(n: int, d: int, storage: str) -> Array:
    """Read the matrix. Bytes become float32 beforehand, which is their quickest form."""
    x: Array
    if storage == "counts":
        words = np.fromfile("x", dtype="<i4")
        indices, values = np.split(words[n + 1 :], 2)
        x = csr_array((values.view("<f4"), indices, words[: n + 1]), shape=(n, d))
        return x
    cell = {"": "<f8", "uint8": "u1"}.get(storage, "<f4")
    x = np.fromfile("x", dtype=cell).reshape(n, d)
    return x.astype("f4" if storage else "f8", copy=False)


def main() -> None:
    """Run the task that the arguments name."""
    task, n, d, k, budget, storage = sys.argv[1:]
    TASKS[task](load(int(n), int(d), storage), int(k), float(budget))


if __name__ == "__main__":
    main()
