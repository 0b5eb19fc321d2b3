import os

# SciPy reads it when it is first imported, and scikit-learn insists on it.
os.environ["SCIPY_ARRAY_API"] = "1"
