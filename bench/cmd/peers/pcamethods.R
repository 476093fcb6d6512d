# Times pcaMethods' ppca for the peers command. script.go describes the protocol.

if (!requireNamespace("pcaMethods", quietly = TRUE)) quit(status = 3)
suppressPackageStartupMessages(library(pcaMethods))

args <- as.numeric(commandArgs(trailingOnly = TRUE)[2:5])
n <- args[1]
d <- args[2]
k <- args[3]
budget <- args[4]
patience <- 2 # seconds after which fewer than three calls will do
x <- matrix(readBin("x", "double", n * d, endian = "little"), n, d, byrow = TRUE)
x[is.nan(x)] <- NA

# ppca returns only a subspace. Its own loadings and noise variance are what it
# holds when it calls orth, after the last iteration.
model <- new.env()
invisible(suppressMessages(trace("orth", where = asNamespace("pcaMethods"), print = FALSE, tracer = quote({
  model$loadings <- dynGet("C")
  model$noise <- dynGet("ss")
}))))

times <- c()
repeat {
  start <- Sys.time()
  fit <- pca(x, method = "ppca", nPcs = k, seed = 1)
  times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
  if (sum(times) >= budget && (length(times) >= 3 || sum(times) >= patience)) break
}

writeBin(unname(c(center(fit), rep(model$noise, d), t(model$loadings))), "ppca.model", endian = "little")
cat(sprintf("ppca\t%g\tpcaMethods %s on R %s\n", min(times), packageVersion("pcaMethods"), getRversion()))
