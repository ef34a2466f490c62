"""Normal errors in groups: a random intercept, or a forced factor that has no columns."""
