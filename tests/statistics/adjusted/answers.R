# Seeded data, and R's answers for it under strata, subjects and covariates.
# Run `Rscript answers.R` in this folder to write the CSV files again.
suppressMessages({library(coin); library(survival); library(limma)})
set.seed(1)
save <- function(table, name) {
  numeric <- sapply(table, is.double)
  table[numeric] <- signif(table[numeric], 9)
  write.csv(table, paste0(name, ".csv"), row.names = FALSE, quote = FALSE, na = "")
}

n <- 192
row <- seq_len(n) - 1
data <- data.frame(
  batch = rep(c("p", "q", "r"), c(48, 60, 84)), subject = row %/% 3, pair = row %/% 2,
  set = row %/% 4, uneven = pmin(row %/% 4, 22), six = row %/% 6,
  age = round(rnorm(n, 50, 9)), sex = sample(c("f", "m"), n, TRUE)
)
risk <- (data$age - 50) / 12 + (data$batch == "q") / 2
data <- within(data, {
  two <- rbinom(n, 1, plogis(risk - 0.7))
  three <- rbinom(n, 2, plogis(risk))
  number <- round(risk + rnorm(n), 1)
  time <- ceiling(12 * rexp(n, exp(risk)))
  event <- rbinom(n, 1, 0.7)
  paired <- row %% 2
  case <- as.integer(row %% 4 == 0)
  normal <- round(risk + rnorm(n), 2)
  counts <- rpois(n, exp(risk / 2 - 0.5))
  level <- sample(0:2, n, TRUE)[subject + 1]
  flag <- rbinom(n, 1, 0.4)[subject + 1]
})
hollow <- function(x, share = 0.15) ifelse(runif(length(x)) < share, NA, x)
for (name in c("normal", "counts", "level", "flag"))
  data[[paste0(name, "_gaps")]] <- hollow(data[[name]])
data$normal_apart <- ifelse(data$batch == "p" | (data$batch == "q" & data$two == 1), NA, data$normal)
save(data, "data")

# The rows that a test sees: x, y, a stratum s and the covariates z1 and z2.
study <- function(data, column, y, strata, subjects, covariates) {
  d <- data.frame(
    x = data[[column]], y = data[[y]], event = data$event, z1 = data$age, z2 = data$sex == "m",
    s = if (strata == "") 1 else as.integer(factor(data[[strata]]))
  )
  if (subjects == "subject") {  # a subject's outcome is that of its first row
    d[c("y", "event")] <- d[match(data$subject, data$subject), c("y", "event")]
    d <- aggregate(d, data["subject"], mean, na.rm = TRUE)
    d$x <- round(d$x, 10)
  } else if (subjects != "") {  # each subject is in both classes
    d$s <- data[[subjects]]
    d <- aggregate(d, list(unit = 2 * d$s + d$y), mean, na.rm = TRUE)
    d$x <- round(d$x, 10)
  }
  d <- d[!is.na(d$x), ]
  d$s <- factor(d$s)
  structure(d,
    adjusted = covariates, stratified = nlevels(d$s) > 1, small = mean(table(d$s)) < 10 && strata != "batch",
    digits = if (subjects == "six") 6 else Inf  # differences of means tie as they do on paper
  )
}
model <- function(d, response, term = NULL, strata = "s") {
  terms <- c("1", strata[attr(d, "stratified")], c("z1", "z2")[attr(d, "adjusted")], term)
  reformulate(terms, str2lang(response), env = globalenv())
}

linear <- function(d, response, term) {
  fit <- lm(model(d, response, term), d)
  test <- anova(lm(model(d, response), d), fit)
  last <- unname(tail(coef(summary(fit)), 1)[1, ])
  list(
    f = test$F[2], p = test$`Pr(>F)`[2], effect = last[1], stderr = last[2], t = last[3],
    share = 1 - test$RSS[2] / test$RSS[1], free = test$Res.Df[1]
  )
}
ranked <- function(d, v) {
  size <- ave(d[[v]], d$s, FUN = length)
  ranks <- ave(d[[v]], d$s, FUN = rank) - (size + 1) / 2
  d[[v]] <- if (attr(d, "adjusted")) ranks * nrow(d) / size else ranks / (size + 1)
  d
}
permuted <- function(d, formula) {
  d <- droplevels(d[ave(d$x, d$s, FUN = length) > 1, ])
  test <- independence_test(formula, d, teststat = "quadratic")
  c(statistic(test), pvalue(test))
}
rank_test <- function(d, response, group) {
  d$group <- factor(d[[group]])
  d <- ranked(d, response)
  if (!attr(d, "adjusted")) return(permuted(d, as.formula(paste(response, "~ group | s"))))
  with(linear(d, response, "group"), c(free * share, p))
}
auc <- function(d, response, group) {
  positive <- d[[group]] == 1
  if (attr(d, "adjusted")) {
    fit <- linear(ranked(d, response), response, group)
    return(c(0.5 + fit$effect / nrow(d), fit$p))
  }
  if (!attr(d, "stratified")) {
    test <- wilcox.test(d[[response]][positive], d[[response]][!positive], exact = FALSE)
    return(c(test$statistic / sum(positive) / sum(!positive), test$p.value))
  }
  pairs <- sum(tapply(positive, d$s, function(p) sum(p) * sum(!p) / (length(p) + 1)))
  c(0.5 + sum(ranked(d, response)[[response]][positive]) / pairs, rank_test(d, response, group)[2])
}
pooled <- function(d, response, group) with(linear(d, response, group), c(t, p, effect, stderr))
welch <- function(d, response, group) {
  if (attr(d, "adjusted") || attr(d, "stratified")) return(pooled(d, response, group))
  test <- t.test(d[[response]][d[[group]] == 1], d[[response]][d[[group]] == 0])
  c(test$statistic, test$p.value, -diff(test$estimate), test$stderr)
}
anova_f <- function(d, response, group) with(linear(d, response, sprintf("factor(%s)", group)), c(f, p))
correlation <- function(d) with(linear(d, "y", "x"), c(sign(t) * sqrt(share), p))

control <- coxph.control(eps = 1e-11, iter.max = 100)
cox_fit <- function(d, term, ties, ...)
  coxph(model(d, "Surv(time, event)", term, "strata(s)"), d, ties = ties, ...)
conditioned <- function(d) `[<-`(d, c("time", "event"), value = list(1, d$y))  # as clogit does
cox_score <- function(d, term, ties, df = 1) {
  start <- c(coef(cox_fit(d, NULL, ties, control = control)), rep(0, df))
  fit <- cox_fit(d, term, ties, init = start, iter.max = 1)
  c(fit$score, pchisq(fit$score, df, lower.tail = FALSE), sign(tail(coef(fit), 1)))
}
rao <- function(d, term, df = 1) {
  if (attr(d, "small")) return(cox_score(conditioned(d), term, "exact", df))
  fits <- lapply(list(NULL, term), function(term) {
    fit <- glm(model(d, "y", term), binomial, d, epsilon = 1e-14, maxit = 100)
    glm(formula(fit), binomial, d, start = coef(fit))  # its weights are a step behind
  })
  test <- anova(fits[[1]], fits[[2]], test = "Rao")
  c(test$Rao[2], test$`Pr(>Chi)`[2], sign(tail(coef(fits[[2]]), 1)))
}

of_numbers <- list(
  auc = function(d) auc(d, "x", "y"), t = function(d) welch(d, "x", "y"),
  pooled_t = function(d) pooled(d, "x", "y"), f = function(d) anova_f(d, "x", "y"),
  kruskal = function(d) rank_test(d, "x", "y"), pearson = correlation,
  spearman = function(d) {
    d <- ranked(ranked(d, "x"), "y")
    by_model <- attr(d, "adjusted") || !attr(d, "stratified")
    if (by_model) correlation(d) else c(correlation(d)[1], permuted(d, y ~ x | s)[2])
  },
  logistic = function(d) with(list(r = rao(d, "x")), c(r[3] * sqrt(r[1]), r[2])),
  cox = function(d) cox_score(`[<-`(d, "time", value = d$y), "x", "efron")[1:2],
  signed_rank = function(d) {
    gaps <- merge(d[d$y == 1, ], d[d$y == 0, ], by = "s")
    test <- wilcox.test(gaps$x.x - gaps$x.y, exact = FALSE, digits.rank = attr(d, "digits"))
    c(test$statistic, test$p.value)
  }
)
of_levels <- list(
  auc = function(d) auc(d, "y", "x"), t = function(d) welch(d, "y", "x"),
  f = function(d) anova_f(d, "y", "x"), kruskal = function(d) rank_test(d, "y", "x"),
  logistic = function(d) rao(d, "factor(x)", length(unique(d$x)) - 1)[1:2],
  chi2 = function(d) {
    if (attr(d, "stratified") && !attr(d, "adjusted")) return(permuted(d, factor(x) ~ factor(y) | s))
    sides <- lapply(d[c("x", "y")], function(v) {
      d$marks <- model.matrix(~ factor(v))[, -1]
      lm(model(d, "marks"), d)
    })
    left <- lapply(sides, function(fit) as.matrix(resid(fit)))
    value <- (sides$x$df.residual + 1) * sum(cancor(left$x, left$y)$cor^2)  # Pillai's trace
    c(value, pchisq(value, ncol(left$x) * ncol(left$y), lower.tail = FALSE))
  }
)

answers <- NULL
ask <- function(tests, names, columns, y, strata = "", subjects = "", adjusted = c(FALSE, TRUE)) {
  cases <- expand.grid(
    column = columns, name = names, y = y, strata = strata, subjects = subjects,
    covariates = adjusted, stringsAsFactors = FALSE
  )
  found <- t(sapply(split(cases, seq_len(nrow(cases))), function(case) with(case,
    c(unname(tests[[name]](study(data, column, y, strata, subjects, covariates))), NA, NA)[1:4]
  )))
  colnames(found) <- c("statistic", "pvalue", "effect", "stderr")
  answers <<- rbind(answers, cbind(cases, found))
}
numbers <- c("normal", "normal_gaps", "counts_gaps", "normal_apart")
levels <- c("level", "level_gaps", "flag_gaps")
for (strata in c("", "batch")) for (subjects in c("", "subject")) {
  ask(of_numbers, c("auc", "t", "pooled_t", "logistic"), numbers, "two", strata, subjects)
  ask(of_numbers, c("f", "kruskal"), numbers, "three", strata, subjects)
  ask(of_numbers, c("pearson", "spearman"), numbers, "number", strata, subjects)
  ask(of_numbers, "cox", numbers, "time", strata, subjects)
  ask(of_levels, "logistic", levels, "two", strata, subjects)
  ask(of_levels, "chi2", levels, "three", strata, subjects)
  ask(of_levels, c("f", "kruskal"), levels, "number", strata, subjects)
  ask(of_levels, c("auc", "t"), "flag_gaps", "number", strata, subjects)
}
for (subjects in c("pair", "six")) {
  ask(of_numbers, "signed_rank", numbers, "paired", "", subjects, FALSE)
  ask(of_numbers, c("auc", "t", "logistic"), numbers, "paired", "", subjects)
}
for (y in c("case", "two")) {  # sets of four rows, with one case or any number
  ask(of_numbers, c("auc", "logistic"), numbers, y, "set")
  ask(of_levels, c("chi2", "logistic"), levels, y, "set")
}
ask(of_numbers, "kruskal", numbers, "three", "set")
ask(of_numbers, "spearman", numbers, "number", "set")
ask(of_numbers, "cox", numbers, "time", "set")
save(answers, "statistics")

# Effects. Where the likelihood has no maximum, Firth's penalty is added.
firth <- function(size, likelihood) {
  penalised <- function(b) with(likelihood(b), -log_value - determinant(information)$modulus / 2)
  best <- optim(rep(0, size), penalised, method = "L-BFGS-B", lower = -5, upper = 5)$par
  c(best[size], sqrt(solve(likelihood(best)$information)[size, size]))
}
full_fit <- function(d, name) {
  d$z1 <- (d$z1 - 50) / 9
  if (name == "logistic" && !attr(d, "small")) {
    fit <- suppressWarnings(glm(model(d, "y", "x"), binomial, d, maxit = 100))
    X <- model.matrix(fit)
    likelihood <- function(b) with(list(p = plogis(drop(X %*% b))), list(
      log_value = sum(plogis((2 * d$y - 1) * X %*% b, log.p = TRUE)),
      information = crossprod(X, X * p * (1 - p))
    ))
  } else {
    d <- if (name == "cox") `[<-`(d, "time", value = d$y) else conditioned(d)
    ties <- if (name == "cox") "efron" else "exact"
    fit <- suppressWarnings(cox_fit(d, "x", ties, control = control))
    likelihood <- function(b) with(cox_fit(d, "x", ties, init = b, iter.max = 0), list(
      log_value = loglik[1], information = solve(var)
    ))
  }
  found <- c(coef(fit)["x"], sqrt(vcov(fit)["x", "x"]))
  if (isTRUE(found[2] > 0 && found[2] < 30)) c(found, 0) else c(firth(length(coef(fit)), likelihood), 1)
}
signals <- list(two = data$two, case = data$case, time = data$event * (data$time <= 2))
shaped <- NULL
effects <- NULL
for (y in names(signals)) {
  signal <- signals[[y]]
  columns <- data.frame(
    weak = round(0.3 * signal + rnorm(n), 2), strong = round(1.5 * signal + risk + rnorm(n), 2),
    rare = rbinom(n, 1, 0.015 + 0.1 * signal), skewed = round(exp(0.6 * signal + 1.5 * rnorm(n)), 2),
    separated = signal * rbinom(n, 1, 0.15),
    gappy = hollow(round(signal + risk + rnorm(n), 2), 0.1 + 0.3 * signal)
  )
  if (y == "time") columns$separated <- (1 - data$event) * rbinom(n, 1, 0.2)
  names(columns) <- paste(y, names(columns), sep = "_")
  shaped <- if (is.null(shaped)) columns else cbind(shaped, columns)
  name <- if (y == "time") "cox" else "logistic"
  for (strata in if (y == "case") "set" else c("", "batch", "set", "uneven"))
    for (covariates in c(FALSE, TRUE)) for (column in names(columns)) {
      found <- unname(full_fit(study(cbind(data, columns), column, y, strata, "", covariates), name))
      effects <- rbind(effects, data.frame(
        column, name, y, strata, subjects = "", covariates,
        effect = found[1], stderr = found[2], firth = found[3]
      ))
    }
}
save(shaped, "shaped")
save(effects, "effects")

# limma, on genes that have their own variances. They lack none, 30% or 55% of their values.
genes <- round(matrix(rnorm(12 * 80), 12) * rep(sqrt(4 / rchisq(80, 4)), each = 12), 2)
genes[] <- hollow(genes, rep(c(0, 0.3, 0.55), 12 * c(10, 45, 25)))
save(data.frame(genes), "genes")
moderated <- NULL
for (design in c("3+3", "plain", "strata", "covariates", "both", "pairs", "subjects")) {
  d <- data.frame(y = 0:11 %% 2, batch = factor(0:11 %/% 4), pair = factor(0:11 %/% 2), age = data$age[1:12])
  values <- genes
  if (design == "3+3") values <- values[1:6, ]
  if (design == "subjects") values <- apply(values, 2, tapply, 0:11 %% 6, mean, na.rm = TRUE)
  terms <- switch(design, strata = "batch", covariates = "age", both = c("batch", "age"), pairs = "pair")
  X <- model.matrix(reformulate(c(terms, "y")), d[seq_len(nrow(values)), ])
  fit <- eBayes(suppressWarnings(lmFit(t(values), X)))
  moderated <- rbind(moderated, data.frame(design, statistic = fit$t[, "y"], pvalue = fit$p.value[, "y"]))
}
save(moderated, "moderated")
