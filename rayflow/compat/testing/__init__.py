"""`tf.test`.

Only `cases.py` may import absl's test library. That defines flags, such as --log_dir, which programs define too.
"""
