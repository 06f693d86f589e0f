# Seeded genotypes, and what R's lm and PLINK 2 say of them.
# Run `Rscript answers.R` in this folder, with plink2 on the path, to write the CSV files again.
set.seed(1)
save <- function(table, name) write.csv(table, name, row.names = FALSE, quote = FALSE, na = "")

n <- 400
G <- sapply(c(0.01, 0.03, 0.1, 0.3, 0.5, 0.9, 0.02, 0.1, 0.4, 0.8), rbinom, n = n, size = 2)
colnames(G) <- variants <- paste0("rs", seq_len(ncol(G)))
people <- data.frame(age = round(rnorm(n, 50, 9)), sex = rbinom(n, 1, 0.5), site = sample(3, n, TRUE))
people$height <- with(people, round(165 + 12 * sex - age / 9 + site + 3 * G[, 3] + rnorm(n, 0, 6), 1))
people$ill <- rbinom(n, 1, plogis((people$age - 55) / 9 + G[, 8]))
G[, 7:10][runif(4 * n) < 0.04] <- NA
save(cbind(people, G), "data.csv")

designs <- c(plain = "", covariates = "+ age + sex", strata = "+ factor(site)",
             both = "+ age + sex + factor(site)")
fits <- expand.grid(variant = variants, design = names(designs), stringsAsFactors = FALSE)
fits[c("slope", "slope_stderr", "t", "pvalue")] <- t(mapply(function(variant, design) {
  model <- lm(paste("height ~", variant, designs[design]), cbind(people, G))
  signif(coef(summary(model))[variant, ], 11)
}, fits$variant, fits$design))
save(fits, "lm.csv")

files <- file.path(tempdir(), "scan")
calls <- ifelse(is.na(G), "./.", c("0/0", "0/1", "1/1")[G + 1])
writeLines(c(
  "##fileformat=VCFv4.2",
  paste(c("#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT", seq_len(n)), collapse = "\t"),
  paste(1, seq_along(variants), variants, "A\tC\t.\t.\t.\tGT", apply(calls, 2, paste, collapse = "\t"),
        sep = "\t")
), paste0(files, ".vcf"))
write.table(cbind(IID = seq_len(n), people), files, sep = "\t", row.names = FALSE, quote = FALSE)
system(paste0(
  "plink2 --vcf ", files, ".vcf --pheno ", files, " --pheno-name height ill --1 --covar ", files,
  " --covar-name age sex --glm hide-covar omit-ref --threads 1 --silent --out ", files
))
linear <- read.delim(paste0(files, ".height.glm.linear"))
logistic <- read.delim(paste0(files, ".ill.glm.logistic.hybrid"))
save(data.frame(
  variant = linear$ID, n = linear$OBS_CT, slope = linear$BETA, slope_stderr = linear$SE,
  pvalue = linear$P, odds_ratio = logistic$OR, log_odds_stderr = logistic$LOG.OR._SE
), "plink.csv")
