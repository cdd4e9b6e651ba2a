"""The estimator: one problem, one term per sensor, one covariance and one verdict."""
