# Serves the outliers command, in a scratch directory. Files hold little-endian
# float64 values, by rows.
#
#   fit N D K    reads "x"; writes the seconds that ROBPCA took and its D×K loadings to "out"
#   table NAME   writes the number of columns of a table of rrcov's, and its cells, to "out"

suppressPackageStartupMessages(library(rrcov))
args <- commandArgs(trailingOnly = TRUE)
if (args[1] == "table") {
  x <- get(data(list = args[2], package = c("rrcov", "robustbase")))
  x <- as.matrix(x[, !names(x) %in% c("y", "cultivar")])
  out <- c(ncol(x), t(x))
} else {
  size <- as.numeric(args[2:4])
  x <- matrix(readBin("x", "double", size[1] * size[2], endian = "little"), size[1], byrow = TRUE)
  invisible(PcaHubert(matrix(rnorm(200), 40), k = 2)) # so that loading its code is not timed
  set.seed(1)
  start <- Sys.time()
  fit <- PcaHubert(x, k = size[3], kmax = max(10, size[3]))
  out <- c(as.numeric(Sys.time() - start, units = "secs"), t(getLoadings(fit)))
}
writeBin(as.numeric(out), "out", endian = "little")
