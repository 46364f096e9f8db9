# The six default models on one split: Rscript glmnet.R DIRECTORY LINES MARKERS. Prints their CPU seconds.
suppressMessages(library(glmnet))
arguments <- commandArgs(TRUE)
size <- as.integer(arguments[2:3])
x <- matrix(readBin(file.path(arguments[1], "markers.bin"), "double", prod(size)), size[1], byrow = TRUE)
lines <- read.csv(file.path(arguments[1], "lines.csv"))
train <- lines$held_out == 0

time <- system.time({
  discriminator <- glmnet(x, lines$held_out, family = "binomial")
  factors <- 1 / abs(discriminator$beta[, floor(length(discriminator$lambda) / 2)])
  for (trait in lines[-(1:2)]) for (penalty in list(rep(1, size[2]), factors)) for (alpha in c(0, 0.5, 1)) {
    fit <- try(cv.glmnet(x[train, ], trait[train], alpha = alpha, penalty.factor = penalty, foldid = lines$fold[train]), TRUE)
    if (!inherits(fit, "try-error")) predict(fit, x[!train, ], s = "lambda.min")
  }
})
cat("\n", time[["user.self"]] + time[["sys.self"]])
