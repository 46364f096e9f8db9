# One fit of 5,000 iterations: Rscript bglr.R DIRECTORY rkhs|multitrait. Prints its CPU seconds.
suppressMessages(library(BGLR))
arguments <- commandArgs(TRUE)
records <- read.csv(file.path(arguments[1], "records.csv"))
values <- readBin(file.path(arguments[1], "kinship.bin"), "double", max(records$line)^2)
kinship <- matrix(values, max(records$line))

time <- system.time(if (arguments[2] == "rkhs") {
  same <- outer(records$environment, records$environment, "==") * 1
  genetic <- kinship[records$line, records$line]
  terms <- lapply(list(same, genetic, genetic * same), function(kernel) list(K = kernel, model = "RKHS"))
  BGLR(records$value, ETA = terms, nIter = 5000, burnIn = 1000, verbose = FALSE)
} else {
  y <- matrix(NA, max(records$line), max(records$environment))
  y[cbind(records$line, records$environment)] <- records$value
  Multitrait(y, ETA = list(list(K = kinship, model = "RKHS")), nIter = 5000, burnIn = 1000, verbose = FALSE)
})
cat("\n", time[["user.self"]] + time[["sys.self"]])
