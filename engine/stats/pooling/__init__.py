"""Pooling rates or proportions over strata, by a Gaussian process whose scales are learnt."""
