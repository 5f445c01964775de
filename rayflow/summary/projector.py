"""`tf.contrib.tensorboard.plugins.projector`: telling TensorBoard's projector which Variables are embeddings."""

from tensorboard.plugins.projector.projector_config_pb2 import EmbeddingInfo, ProjectorConfig, SpriteMetadata

from rayflow.summary.projections import visualize_embeddings

__all__ = ["EmbeddingInfo", "ProjectorConfig", "SpriteMetadata", "visualize_embeddings"]
