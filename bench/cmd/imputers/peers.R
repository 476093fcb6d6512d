# Serves the imputers command, by the protocol of package script.
#
#   PEER N D           reads a table by rows; writes the seconds that PEER took, and the table filled
#   table EXPRESSION   writes the number of columns of a table of R's, and its cells

args <- commandArgs(trailingOnly = TRUE)
need <- function(package) if (!requireNamespace(package, quietly = TRUE)) quit(status = 3)

# The penalty falls by halves while a held-out tenth of the cells is filled better.
soft_impute <- function(x) {
  seen <- which(!is.na(x))
  held <- sample(seen, length(seen) %/% 10)
  rest <- replace(x, held, NA)
  fit <- function(x, penalty, start) softImpute::softImpute(x, min(dim(x)) - 1, penalty, type = "svd", warm.start = start)
  best <- list(error = Inf)
  for (penalty in svd(replace(rest, is.na(rest), 0), 0, 0)$d[1] * 2^-(1:12)) {
    model <- fit(rest, penalty, best$model)
    error <- mean((softImpute::complete(rest, model)[held] - x[held])^2)
    if (error >= best$error) break
    best <- list(error = error, penalty = penalty, model = model)
  }
  softImpute::complete(x, fit(x, best$penalty, best$model))
}

peers <- list(
  softImpute = list("softImpute", soft_impute),
  missForest = list("missForest", function(x) missForest::missForest(as.data.frame(x))$ximp),
  bpca = list("pcaMethods", function(x) {
    some <- rowSums(!is.na(x)) > 0 # it refuses an empty row, which gets the means
    fit <- pcaMethods::pca(x[some, ], method = "bpca", nPcs = min(dim(x[some, ]) - 1, 10), verbose = FALSE)
    x[some, ] <- pcaMethods::completeObs(fit)
    replace(x, is.na(x), 0)
  })
)

if (args[1] == "table") {
  need("pls")
  need("MASS")
  x <- data.matrix(Filter(is.numeric, as.data.frame(unclass(eval(parse(text = args[2]))))))
  out <- c(ncol(x), t(x))
} else {
  peer <- peers[[args[1]]]
  need(peer[[1]])
  size <- as.numeric(args[2:3])
  x <- matrix(readBin("x", "double", prod(size), endian = "little"), size[1], byrow = TRUE)
  x[is.nan(x)] <- NA
  set.seed(1)
  start <- Sys.time()
  filled <- suppressWarnings(peer[[2]](x))
  out <- c(as.numeric(Sys.time() - start, units = "secs"), t(as.matrix(filled)))
}
writeBin(as.numeric(out), "out", endian = "little")
