"""ONNX models. The truth is onnxruntime on one thread.

A graph is cut at its estimator: the last tree ensemble or matrix product on the way to the class. What comes before is
traced as columns (`preprocessing`), and what comes after as monotone links from the estimator's sums (`links`).
"""
