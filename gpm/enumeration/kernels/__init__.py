"""The compiled walk over all models. `docs/enumeration.md` describes the method."""
