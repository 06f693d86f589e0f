# Seeded expression values, and limma's answers for them.
# Run `Rscript answers.R` in this folder to write the CSV files again.
suppressMessages(library(limma))
set.seed(2)
save <- function(table, name) {
  numeric <- sapply(table, is.double)
  table[numeric] <- signif(table[numeric], 9)
  write.csv(table, paste0(name, ".csv"), row.names = FALSE, quote = FALSE, na = "")
}

samples <- data.frame(
  two = 0:11 %% 2, three = factor(c(0, 1, 2, 0, 0, 1, 1, 2, 2, 0, 1, 2)),
  dose = round(rexp(12), 1), batch = factor(0:11 %/% 4), age = round(rnorm(12, 50, 9))
)
level <- rep(runif(36, 0, 8), each = 12)
noise <- matrix(rnorm(12 * 36), 12)
gaps <- round(level + noise * exp(-level / 4) * rep(sqrt(2 / rchisq(36, 2)), each = 12), 2)
gaps[runif(12 * 36) < rep(c(0, 0.3, 0.65), each = 12 * 12)] <- NA
gaps <- gaps[, colSums(!is.na(gaps)) > 0] # limma fits no trend beside an empty gene
sets <- list(
  gaps = gaps,
  zeros = cbind(matrix(0, 12, 13), round(3 + noise[, 1:20] * rep(1:20, each = 12) / 20, 2)), # two of the trend's knots coincide
  alike = round(scale(noise[, 1:8]), 2) + rep(1:8, each = 12) # the prior has infinite df
)
save(data.frame(samples, sets), "genes")

answers <- NULL
add <- function(set, design, y, trend) {
  values <- sets[[set]]
  terms <- switch(design, plain = "1", strata = "batch", covariates = "age", both = c("batch", "age"))
  X <- model.matrix(reformulate(c(terms, y)), samples)
  fit <- suppressWarnings(eBayes(lmFit(t(values), X), trend = trend))
  stopifnot(is.finite(fit$df.prior) == (set != "alike"))
  tested <- grep(y, colnames(X))
  own <- function(f) apply(values, 2, function(x) f(x, !is.na(x)))
  rank <- function(rows, columns) qr(X[rows, columns, drop = FALSE])$rank
  lost <- function(columns) own(function(x, rows) rank(rows, TRUE) - rank(rows, -columns))
  row <- function(test, statistic, pvalue, effect, keep) {
    found <- cbind(statistic, pvalue, effect)
    found[!(keep %in% TRUE) | own(function(x, rows) all(x[rows] == 0)) %in% TRUE, ] <- NA
    answers <<- rbind(answers, data.frame(set, design, y, trend, test, found, row.names = NULL))
  }
  # Without the reference's rows limma compares with another class, which answers another question.
  for (k in tested) row(k - tested[1] + 1, fit$t[, k], fit$p.value[, k], fit$coefficients[, k], lost(k) == 1)
  if (length(tested) > 1) {
    # With gaps limma's F borrows the complete design's correlations. This one is the gene's own.
    squares <- function(columns) own(function(x, rows) sum(qr.resid(qr(X[rows, columns, drop = FALSE]), x[rows])^2))
    f <- (squares(-tested) - squares(TRUE)) / lost(tested) / fit$s2.post
    p <- suppressWarnings(pf(f, lost(tested), fit$df.prior + fit$df.residual, lower.tail = FALSE))
    complete <- !is.na(colSums(values))
    table <- topTable(fit[complete, ], tested, Inf, sort.by = "none")
    stopifnot(all.equal(table$F, unname(f[complete])), all.equal(table$P.Value, unname(p[complete])))
    row(0, f, p, NA, lost(tested) > 0)
  }
}
for (y in c("two", "three", "dose")) {
  for (design in c("plain", "strata", "covariates", "both")) add("gaps", design, y, design %in% c("plain", "both"))
}
add("gaps", "plain", "three", FALSE)
add("zeros", "plain", "two", TRUE)
for (trend in c(FALSE, TRUE)) add("alike", "plain", "three", trend)
save(answers, "answers")
