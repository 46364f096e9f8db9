# Rscript popvar.R DIRECTORY: PopVar's deterministic method on all crosses of the parents. Prints its CPU seconds.
directory <- commandArgs(TRUE)[1]
markers <- read.csv(file.path(directory, "effects.csv"))
M <- as.matrix(read.csv(file.path(directory, "parents.csv"), row.names = 1, check.names = FALSE)) - 1
effects <- markers[-(2:3)]
time <- system.time(PopVar::pop_predict2(M, marker.effects = effects, map.in = markers[1:3], parents = rownames(M), DH = TRUE, self.gen = 0))
cat(time[["user.self"]] + time[["sys.self"]], "\n")
