"""The things that ``rrfd evaluate`` measures: a method by splits, or a saved model."""
