"""Cox's model of proportional hazards. `docs/survival.md` has the model and the method."""
