# Writes reference.csv from Epi's Thorotrast and nickel cohorts. Run with R 4.5.3, Epi 2.64 and survival 3.8-12.
# The population's rates are made up, so that the tests can make them too.
library(Epi)
library(survival)
data(thoro)
data(nickel)
YEAR <- 365.25
found <- list()
keep <- function(cohort, table, row, values) {
  found[[length(found) + 1]] <<- data.frame(cohort, table, row, column = names(values), value = unname(values))
}
new_years <- function(years) as.numeric(as.Date(paste0(years, "-01-01"))) - 1

split <- function(d, event, at, ages, years, lags = NULL) {
  d$event <- event & at > d$entry & at <= d$exit
  d$stop <- ifelse(d$event, at, d$exit)
  x <- Lexis(list(day = entry, age = entry - born, lag = 0), list(day = stop), exit.status = 1 * event, data = d, notes = FALSE)
  x <- splitLexis(splitLexis(x, c(-Inf, ages * YEAR, Inf), "age"), c(-Inf, new_years(years), Inf), "day")
  x <- splitLexis(x, c(-Inf, lags * YEAR, Inf), "lag")
  x$stratum <- interaction(x$sex, timeBand(x, "age"), timeBand(x, "day"), timeBand(x, "lag"), drop = TRUE)
  transform(x, n = lex.Xst, t = lex.dur / YEAR)
}
tested <- function(d, event, at) split(d, event, at, seq(10, 120, 10), seq(1900, 2000, 10), c(1, 5))
by_stratum <- function(x, rows, what) tapply(x[[what]][rows], x$stratum[rows], sum, default = 0)

mantel_haenszel <- function(x, exposed, reference = !exposed) {
  n1 <- by_stratum(x, exposed, "n"); t1 <- by_stratum(x, exposed, "t")
  n0 <- by_stratum(x, reference, "n"); t0 <- by_stratum(x, reference, "t")
  over <- sum(n1 * t0 / (t1 + t0), na.rm = TRUE); under <- sum(n0 * t1 / (t1 + t0), na.rm = TRUE)
  se <- sqrt(sum((n1 + n0) * t1 * t0 / (t1 + t0)^2, na.rm = TRUE) / over / under)
  over / under * exp(qnorm(0.975) * se * c(0, -1, 1))
}
link <- function(cohort, code, x) {
  keep(cohort, "links", code, setNames(mantel_haenszel(x, x$dose > 0), paste0("rate_ratio", c("", "_lower", "_upper"))))
  cells <- aggregate(cbind(n, t) ~ stratum + I(dose > 0), x, sum)
  fit <- suppressWarnings(glm(n ~ stratum + cells[[2]], poisson, cells, offset = log(t)))
  keep(cohort, "poisson", code, c(rate_ratio = exp(unname(tail(coef(fit), 1)))))
}
doses <- function(cohort, code, d, x, cuts) {
  band <- function(dose) (dose > 0) + findInterval(dose, cuts)
  for (one in 1:3) {
    ratio <- mantel_haenszel(x, band(x$dose) == one, x$dose == 0)
    keep(cohort, "doses", paste(code, one), setNames(ratio, c("rate_ratio", "lower", "upper")))
  }
  x$score <- tapply(d$dose, band(d$dose), median)[band(x$dose) + 1]
  cells <- aggregate(cbind(n, t) ~ stratum + score, x[x$dose > 0, ], sum)
  cells <- cells[ave(cells$n, cells$stratum) > 0, ]
  fit <- glm(n ~ stratum + score, poisson, cells, offset = log(t), control = list(epsilon = 1e-13, maxit = 100))
  keep(cohort, "doses", paste(code, 1), c(p_trend = anova(fit, test = "Rao")["score", "Pr(>Chi)"]))
}
population <- function(cohort, table, row, d, event, at, base) {
  event <- event & at > d$entry & at <= d$exit
  ages <- seq(0, 115, 5); years <- seq(1930, 2000, 5)
  cells <- pyears(Surv(ifelse(event, at, d$exit) - entry, event) ~ tcut(entry - born, ages * YEAR) +
    tcut(entry, new_years(years)) + factor(sex, c("F", "M")), d, scale = YEAR)
  rates <- base * outer(outer(exp(0.08 * head(ages, -1)), exp(-0.01 * (head(years, -1) - 1930))), c(1, 1.5))
  observed <- sum(event); expected <- sum(cells$pyears * rates); test <- poisson.test(observed, expected)
  keep(cohort, table, paste(row, "Population"), c(
    observed = observed, expected = expected, setNames(c(test$estimate, test$conf.int), c(table, "lower", "upper")),
    aer = 1e4 * (observed - expected) / sum(cells$pyears)
  ))
}
burden <- function(cohort, d, events, ages) {
  first <- (d$entry - d$born) / YEAR
  from <- min(first[sapply(first, function(one) sum(first <= one & one < (d$exit - d$born) / YEAR)) >= 10])
  d <- transform(d, start = pmax((entry - born) / YEAR, from), stop = (exit - born) / YEAR)
  d <- d[d$stop > d$start, ]
  alive <- survfit(Surv(start, stop, died) ~ 1, d, timefix = FALSE)
  events <- merge(events, d[c("id", "born", "start", "stop")])
  age <- with(events, (at - born) / YEAR)
  age <- age[age > events$start & age <= events$stop]
  before <- stepfun(alive$time, c(1, alive$surv), right = TRUE)(age)
  at_risk <- sapply(age, function(one) sum(d$start < one & one <= d$stop))
  for (one in ages) keep(cohort, "burden", one, c(count = sum((before / at_risk)[age <= one])))
}

d <- with(thoro, data.frame(
  id = seq_along(id), sex = c("M", "F")[sex], born = as.numeric(birthdat), entry = as.numeric(injecdat) + 5 * YEAR,
  exit = as.numeric(exitdat), died = exitstat == 1, cause = ifelse(is.na(cause), 0, cause), dose = volume, contrast
))
d <- d[d$exit > d$entry, ]
for (code in c(2, 10)) link("thorotrast", code, tested(d, d$died & d$cause == code, d$exit))
doses("thorotrast", 2, d, tested(d, d$died & d$cause == 2, d$exit), c(15, 25))
population("thorotrast", "smr", "All", d, d$died, d$exit, 1e-4)
population("thorotrast", "sir", 2, d, d$died & d$cause == 2, d$exit, 2e-5)
burden("thorotrast", d, with(d[d$died & d$cause > 0, ], data.frame(id, at = exit)), c(40, 60, 80))
for (row in c("All", "2")) {
  x <- split(d, d$died & (row == "All" | d$cause == 2), d$exit, seq(10, 120, 10), seq(1900, 2000, 10))
  rate <- by_stratum(x, x$contrast == 2, "n") / by_stratum(x, x$contrast == 2, "t")
  known <- is.finite(rate)
  observed <- sum(by_stratum(x, x$contrast == 1, "n")[known])
  expected <- sum((rate * by_stratum(x, x$contrast == 1, "t"))[known])
  keep("matched", ifelse(row == "All", "smr", "sir"), paste(row, "Controls"), c(observed = observed, expected = expected))
}

day <- function(year) round((round(year, 4) - 1970) * YEAR)
d <- with(nickel, data.frame(
  id = seq_along(id), sex = "M", born = day(dob), entry = day(dob + agein), exit = day(dob + ageout), died = icd > 0,
  cause = ifelse(icd == 163, 162, icd), dose = exposure
))
d <- d[d$exit > d$entry, ]
for (code in c(160, 162)) link("nickel", code, tested(d, d$cause == code, d$exit))
doses("nickel", 160, d, tested(d, d$cause == 160, d$exit), c(4, 8))
population("nickel", "smr", "All", d, d$died, d$exit, 1e-4)
population("nickel", "sir", 162, d, d$cause == 162, d$exit, 2e-5)
burden("nickel", d, with(d[d$died, ], data.frame(id, at = exit)), c(50, 65, 80))
write.csv(do.call(rbind, found), "reference.csv", row.names = FALSE, quote = FALSE)
