"""Networks on the jobs that robust training is used for."""
