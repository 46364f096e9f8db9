# Simulates a field of three trials that share two checks, and stores lme4's fit of it.
# Run in this directory: Rscript make.R
library(lme4)
set.seed(7)
plots <- do.call(rbind, lapply(1:3, function(trial) {
  lines <- c("check1", "check2", sprintf("T%d-%02d", trial, 1:22))
  data.frame(
    line = c(sample(lines), sample(lines)), trial = trial, replicate = rep(1:2, each = 24),
    block = rep(1:4, each = 6), row = rep(1:12, each = 4), column = 1:4
  )
}))
draw <- function(sd, ...) {
  level <- factor(paste(...))
  rnorm(nlevels(level), sd = sd)[level]
}
plots$value <- with(plots, round(
  50 + draw(3, line) + draw(3, trial) + draw(2, trial, replicate) + draw(2, trial, replicate, block) +
    draw(1.5, trial, row) + draw(1.5, trial, column) + rnorm(nrow(plots), sd = 1.5), 2
))
plots <- plots[-sample(nrow(plots), 12), ]

design <- "(1 | trial) + (1 | trial:replicate) + (1 | trial:replicate:block) + (1 | trial:row) + (1 | trial:column)"
tight <- lmerControl(optimizer = "bobyqa", optCtrl = list(rhoend = 1e-9))
random <- lmer(as.formula(paste("value ~ (1 | line) +", design)), plots, control = tight)

store <- function(table, name) write.csv(table, name, row.names = FALSE, quote = FALSE)
store(plots, "plots.csv")
variances <- as.data.frame(VarCorr(random))
store(data.frame(term = variances$grp, variance = round(variances$vcov, 5)), "variances.csv")
