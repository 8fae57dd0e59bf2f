# Simulates a small survey, and writes what R's survey package makes of it. Run it in this folder.
# The stored values are those of survey 4.5.
suppressMessages(library(survey))
set.seed(1)
n <- 120
people <- data.frame(stratum = rep(1:6, each = 20), psu = rep(1:12, each = 10), weight = sample(20:200, n, TRUE))
people$group <- sample(c("a", "b", "c"), n, TRUE)
people$x <- rbinom(n, 1, plogis(rnorm(12)[people$psu] - 0.4))
# Strata of one, two and three clusters.
people$uneven <- c(1, 2, 2, 3, 3, 3, 4, 4, 5, 5, 5, 5)[people$psu]

paired <- svydesign(~psu, strata = ~stratum, weights = ~weight, data = people)
made <- function(...) round(weights(as.svrepdesign(...), "analysis"), 2)
signs <- 2 * hadamard(7) - 1
first <- (seq_len(n) - 1) %% 7 + 2
sets <- list(
  jk = made(svydesign(~psu, weights = ~weight, data = people), type = "JK1"),
  pair = people$weight * sapply(1:6, function(h) ifelse(people$stratum == h, 2 * people$psu %% 2, 1)),
  brr = made(paired, type = "BRR"),
  fay = made(paired, type = "Fay", fay.rho = 0.3),
  sdr = round(people$weight * (1 + 2^-1.5 * (signs[first, ] - signs[(first - 1) %% 7 + 2, ])), 2),
  boot = made(paired, type = "subbootstrap", replicates = 10)
)
for (set in names(sets)) people[paste0(set, "_repwt", seq_len(ncol(sets[[set]])))] <- as.data.frame(sets[[set]])
write.csv(people, "survey.csv", row.names = FALSE, quote = FALSE)

replicated <- function(set, ...) {
  suppressWarnings(svrepdesign(data = people, weights = ~weight, repweights = sets[[set]], ...))
}
options(survey.lonely.psu = "adjust")
designs <- list(
  "Taylor" = paired,
  "Taylor uneven" = svydesign(~psu, strata = ~uneven, weights = ~weight, data = people),
  "JK1" = replicated("jk", type = "JK1"),
  "JK1 mse" = replicated("jk", type = "JK1", mse = TRUE),
  "JK2" = replicated("pair", type = "JK2"),
  "BRR" = replicated("brr", type = "BRR"),
  "Fay" = replicated("fay", type = "Fay", rho = 0.3),
  "SDR" = replicated("sdr", type = "successive-difference"),
  "ACS" = replicated("sdr", type = "ACS", mse = TRUE),
  "bootstrap" = replicated("boot", type = "bootstrap"),
  "bootstrap scaled" = replicated("boot", type = "bootstrap", scale = 0.1, mse = TRUE)
)
rows <- lapply(names(designs), function(name) {
  found <- svyby(~x, ~group, designs[[name]], svymean, covmat = TRUE)
  df <- sapply(found$group, function(one) degf(subset(designs[[name]], group == one)))
  covariance <- matrix(vcov(found), 3, dimnames = list(NULL, found$group))
  data.frame(design = name, group = found$group, proportion = coef(found), se = SE(found), df, covariance)
})
write.csv(do.call(rbind, rows), "reference.csv", row.names = FALSE, quote = FALSE)
