# Rscript popvar.R writes popvar.csv beside the simulated inputs. PopVar 1.3.2.
markers <- read.csv("simulated_parents.csv")
M <- t(as.matrix(markers[, -(1:4)])) - 1
colnames(M) <- markers$marker
predict <- function(progeny, ...) {
  result <- PopVar::pop_predict2(M, marker.effects = markers[c("marker", "effect")], map.in = markers[1:3], parents = rownames(M), ...)
  data.frame(progeny, result[c("parent1", "parent2", "pred_mu", "pred_varG", "pred_musp_high")])
}
write.csv(rbind(predict("dh", DH = TRUE, self.gen = 0), predict("ril", DH = FALSE, self.gen = Inf)), "popvar.csv", row.names = FALSE)
