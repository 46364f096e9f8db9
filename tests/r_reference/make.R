# Makes the stored output from the simulated data beside it: Rscript make.R, in this directory.
# glmnet 5.0 and BGLR 1.1.4.
library(glmnet)
library(BGLR)
data <- read.csv("simulated.csv")
x <- as.matrix(data[grep("^M", names(data))])
train <- data$held_out == 0
folds <- (seq_len(sum(train)) - 1) %% 10 + 1
factors <- rep(c(1, 0.5, 3, Inf), length.out = ncol(x))

tight <- list(thresh = 1e-10, maxit = 1e8)
fits <- NULL
for (markers in c(ncol(x), 24)) for (alpha in c(0, 0.5, 1)) {
  own <- x[, 1:markers]
  for (weighted in c(FALSE, TRUE)) {
    fit <- cv.glmnet(own[train, ], data$E1[train], alpha = alpha, foldid = folds, control = tight,
                     penalty.factor = if (weighted) factors[1:markers] else rep(1, markers))
    fits <- rbind(fits, data.frame(family = "gaussian", markers, alpha, weighted, lambda = fit$lambda.min,
                                   step = fit$index[1], t(unname(predict(fit, own[!train, ], s = "lambda.min")))))
  }
  path <- glmnet(own, data$held_out, family = "binomial", alpha = alpha, control = tight)
  step <- floor(length(path$lambda) / 2)
  fits <- rbind(fits, data.frame(family = "binomial", markers, alpha, weighted = FALSE, lambda = path$lambda[step],
                                 step, t(unname(predict(path, own[!train, ])[, step]))))
}
write.csv(format(fits, digits = 6, trim = TRUE), "glmnet.csv", row.names = FALSE, quote = FALSE)

set.seed(1)
y <- as.matrix(data[c("E1", "E2", "E3")])
y[!train, 1:2] <- NA
frequency <- colMeans(x) / 2
kinship <- tcrossprod(sweep(x, 2, 2 * frequency)) / (2 * sum(frequency * (1 - frequency)))
same <- outer(c(col(y)), c(col(y)), "==") * 1
genetic <- kinship[c(row(y)), c(row(y))]
terms <- lapply(list(same, genetic, genetic * same), function(kernel) list(K = kernel, model = "RKHS"))
fit <- BGLR(c(y), ETA = terms, nIter = 100000, burnIn = 5000, verbose = FALSE, saveAt = tempfile())
write.csv(round(data.frame(predicted = fit$yHat, sd = fit$SD.yHat), 4), "bglr.csv", row.names = FALSE)
write.csv(data.frame(variance = round(c(sapply(fit$ETA, `[[`, "varU"), fit$varE), 4)), "bglr_variances.csv", row.names = FALSE)
