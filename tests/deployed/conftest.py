"""onnxruntime and MLflow report their use to their makers, unless they are told otherwise before they are imported."""

import os

os.environ.update(ORT_DISABLE_TELEMETRY="1", MLFLOW_DISABLE_TELEMETRY="true")
