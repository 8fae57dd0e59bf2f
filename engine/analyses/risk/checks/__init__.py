"""Whether the fit converged, agrees with its cases and predicts others."""
