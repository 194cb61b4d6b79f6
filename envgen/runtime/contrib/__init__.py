"""tf.contrib for --tf1. names.py says what serves each name, and modules.py hands them to the user's code.

The other files hold what neither TensorFlow 2 nor tf-slim has. They keep the arguments and the variable names of
TensorFlow 1.15, so that its checkpoints load. `make prove-contrib` compares the two.
"""
