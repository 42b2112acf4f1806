"""scikit-learn's preprocessing steps, each as a map from the columns that go in to those that come out.

The numbers come from the steps' own `transform`. What is written here is only their shape: which output
depends on which input, and where it jumps.
"""
