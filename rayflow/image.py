"""`tf.image`: decoding and encoding images."""

from rayflow.ops.parsing.images import decode_image, decode_jpeg, decode_png, encode_jpeg, encode_png

__all__ = ["decode_image", "decode_jpeg", "decode_png", "encode_jpeg", "encode_png"]
